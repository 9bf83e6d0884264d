"""Chooses the checks for a file of a release, or of no release."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from lce_build.config.artifact import CIBUILDWHEEL, Artifact, Kind
from lce_build.config.cibuildwheel_options import matches
from lce_build.config.plan import Plan
from lce_build.config.tool_lock import SHIPPED, lock_with_defaults
from lce_build.config.wheel_builds import WheelBuild
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.host import host_name
from lce_build.platforms.pythons import DEFAULT_PYTHONS, RUNNABLE_PYTHONS, Python
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.sources.snapshot import take_snapshot
from lce_build.system.errors import suggest
from lce_build.system.scratch import scratch_folder
from lce_build.verify.checklist import NO_TARGET, checking
from lce_build.verify.image import verify_image
from lce_build.verify.inspection import Inspection
from lce_build.verify.library import verify_library
from lce_build.verify.program import verify_program
from lce_build.verify.project_tests import Tests, tests_of
from lce_build.verify.report import Check, Report
from lce_build.verify.sdist import inspect_sdist, verify_sdist
from lce_build.verify.wheel import verify_wheel

_NO_FLAGS = WheelSettings()


def verify_built(file: Path, artifact: Artifact, plan: Plan, top: Path) -> Report:
    """Verifies the file of a planned artifact. `top` is the repository that holds the project."""
    lock = lock_with_defaults(plan.root)
    arguments = plan.program.test_arguments if plan.program else None
    match artifact.kind:
        case Kind.PROGRAM:
            return verify_program(file, artifact.target, plan, arguments)
        case Kind.IMAGE:
            return verify_image(file, artifact.targets, plan.root, arguments)
        case Kind.LIBRARY if library := plan.library:
            example, arguments = library.example, library.test_arguments
            return verify_library(
                file, artifact.target, plan.root, example, arguments, lock, plan.compiler
            )
        case Kind.SDIST:
            return inspect_sdist(file)  # Its sources have just been built, as the wheels.
    is_tested = artifact.builder_name == CIBUILDWHEEL  # That has run the project's tests.

    @contextmanager
    def tests_on(python: Python | None) -> Iterator[Tests]:
        settings = _NO_FLAGS if is_tested else _test_settings(plan, artifact.target, python)
        with scratch_folder() as scratch:
            copy = top
            if settings.test_command and "-abi3-" in file.name:  # Each Python's tests start afresh.
                copy = Path(shutil.copytree(top, scratch / "source", symlinks=True))
            with tests_of(settings, copy, copy / plan.root.relative_to(top)) as tests:
                yield tests

    python = None if is_tested else artifact.python
    with tests_on(python) as tests:
        return verify_wheel(file, lock, python, tests, plan, tests_on=tests_on, is_our_build=True)


def runs_project_tests(artifact: Artifact, plan: Plan) -> bool:
    is_ours = artifact.kind is Kind.WHEEL and artifact.builder_name != CIBUILDWHEEL
    return is_ours and bool(_test_settings(plan, artifact.target, artifact.python).test_command)


def verify_artifact(
    file: Path, plan: Plan | None, flags: WheelSettings = _NO_FLAGS, planned: Iterable[str] = ()
) -> Report:
    """Verifies any wheel or sdist. One of the plan's own project gets that project's tests.

    Any other file fails, with the nearest of the `planned` names as a hint.
    """
    is_wheel = file.suffix.lower() == ".whl"
    if not is_wheel and not file.name.lower().endswith((".tar.gz", ".zip")):
        with checking(file, NO_TARGET) as checklist:
            problem = "it is not a wheel or an sdist, nor a file that `lce-build plan` names."
            checklist.checks.append(
                Check("name", False, f"{problem} {suggest(file.name, planned)}")
            )
        return checklist.report()
    own = plan if plan and _is_of(plan, file) else None
    lock, project = (
        lock_with_defaults(plan.root if plan else SHIPPED),
        plan.root if plan else Path(),
    )
    python = flags.python[0] if flags.python else None

    @contextmanager
    def tests_on(python: Python | None) -> Iterator[Tests]:
        settings = flags.over(_settings_by_name(file, own, python)) if own else flags
        with scratch_folder() as scratch:
            top = package = project.resolve()
            if own and settings.test_command and (settings.before_test or not flags.test_command):
                # The project's commands expect a copy, and often delete its modules.
                snapshot = take_snapshot(package, scratch / "source", [own.dist])
                top, package = snapshot.top, snapshot.project
            with tests_of(settings, top, package) as tests:
                yield tests

    with tests_on(None) as tests:
        if is_wheel:
            on_both_ends = None if python else tests_on
            return verify_wheel(file, lock, python, tests, own, tests_on=on_both_ends)
        return verify_sdist(file, lock, python, tests)


def _is_of(plan: Plan, file: Path) -> bool:
    project, name = plan.project_section, file.name.partition("-")[0]
    return not project or canonicalize_name(project.name) == canonicalize_name(name)


def _settings_by_name(file: Path, plan: Plan, chosen: Python | None) -> WheelSettings:
    """Finds the tests that ran when the wheel was built, so that another machine runs them too."""
    try:
        tag = min(parse_wheel_filename(file.name)[3], key=str)
    except InvalidWheelFilename:
        return plan.wheels or _NO_FLAGS
    target = host_name() if tag.platform == "any" else Inspection.target_of(file)
    if plan.wheels is None or target not in PLATFORMS:
        return plan.wheels or _NO_FLAGS
    own = [python for python in RUNNABLE_PYTHONS.values() if python.abi == tag.abi]
    own += [python for python in _pythons(plan) if python.tag == tag.interpreter]
    return _test_settings(plan, PLATFORMS[target], chosen or (own[0] if own else None))


def _test_settings(plan: Plan, target: Platform, python: Python | None) -> WheelSettings:
    """Returns one wheel's settings. A wheel for any Python has those of the oldest."""
    build = WheelBuild.of(plan, target, python or _pythons(plan)[0])
    is_skipped = matches(build.identifier, build.settings.test_skip or ())
    return replace(build.settings, test_command=None) if is_skipped else build.settings


def _pythons(plan: Plan) -> list[Python]:
    return sorted((plan.wheels and plan.wheels.python) or DEFAULT_PYTHONS)
