"""Verifies any file of a release, or of no release."""

from dataclasses import replace
from pathlib import Path

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from lce_build.config.cibuildwheel import Cibuildwheel, matches
from lce_build.config.plan import Plan
from lce_build.config.toml_file import read_toml
from lce_build.config.tool_lock import SHIPPED, lock_with_defaults
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.host import host_name
from lce_build.platforms.pythons import DEFAULT_PYTHONS
from lce_build.platforms.table import PLATFORMS
from lce_build.system.errors import suggest
from lce_build.verify.checklist import NO_TARGET, checking
from lce_build.verify.inspection import Inspection
from lce_build.verify.program import verify_program
from lce_build.verify.project_tests import tests_of
from lce_build.verify.report import Check, Report
from lce_build.verify.sdist import verify_sdist
from lce_build.verify.tags import platform_of
from lce_build.verify.wheel import verify_wheel

_NO_FLAGS = WheelSettings()


def verify_artifact(file: Path, plan: Plan | None, flags: WheelSettings = _NO_FLAGS) -> Report:
    """Takes a wheel, an sdist, or a program under the name that release.yaml gives it."""
    programs = {it.program.lower(): it for it in (plan.targets if plan else ()) if it.program}
    if plan and (target := programs.get(file.name.lower())):
        platform = PLATFORMS[platform_of(target.wheel_platform.split("."))]
        return verify_program(file, platform, plan, None)
    is_wheel, is_own = file.suffix.lower() == ".whl", plan and _is_of(plan, file)
    settings = flags.over(_project_settings(file, plan)) if plan and is_own else flags
    if is_wheel or file.name.lower().endswith((".tar.gz", ".zip")):
        return _verify_package(file, plan, settings, bool(is_own))
    with checking(file, NO_TARGET) as checklist:
        problem = "it is not a wheel or an sdist, nor named as a program of release.yaml."
        checklist.checks.append(Check("name", False, f"{problem} {suggest(file.name, programs)}"))
    return checklist.report()


def _is_of(plan: Plan, file: Path) -> bool:
    project, name = plan.project_section, file.name.partition("-")[0]
    return not project or canonicalize_name(project.name) == canonicalize_name(name)


def _project_settings(file: Path, plan: Plan) -> WheelSettings:
    """The tests that `lce-build wheel` runs, so that a real machine can run them again."""
    settings = replace(plan.wheels, python=None)  # Those are to build for. Tags choose one to run.
    try:
        tag = min(parse_wheel_filename(file.name)[3], key=str)
    except InvalidWheelFilename:
        return settings
    target = host_name() if tag.platform == "any" else Inspection.target_of(file)
    if plan.wheels == _NO_FLAGS or not (platform := PLATFORMS.get(target)):
        return settings
    # A wheel for several Pythons was built, and tested, with the oldest of them.
    pythons = sorted(plan.wheels.python or DEFAULT_PYTHONS)
    oldest = next((it for it in pythons if it.tag == tag.interpreter), pythons[0])
    abi = oldest.abi if tag.abi in ("abi3", "none") else tag.abi
    identifier, pyproject = f"{abi}-{platform.tag_family}", plan.root / "pyproject.toml"
    if pyproject.is_file():
        cibuildwheel = Cibuildwheel(read_toml(pyproject))
        settings = settings.over(cibuildwheel.settings_for(identifier, platform.system))
    is_skipped = matches(identifier, settings.test_skip or ())
    return replace(settings, test_command=None) if is_skipped else settings


def _verify_package(file: Path, plan: Plan | None, settings: WheelSettings, is_own: bool) -> Report:
    lock, project = (
        lock_with_defaults(plan.root if plan else SHIPPED),
        plan.root if plan else Path(),
    )
    python = settings.python[0] if settings.python else None
    with tests_of(settings, project.resolve(), project.resolve()) as tests:
        if file.suffix.lower() == ".whl":
            return verify_wheel(file, lock, python, tests, plan if is_own else None)
        return verify_sdist(file, lock, python, tests)
