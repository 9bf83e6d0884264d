"""Looks at a Python or CMake project, and drafts its release.yaml."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lce_build.build.drivers.cmake import cmake_project_name
from lce_build.build.drivers.cmake_pinned import installed_targets
from lce_build.config.toml_file import read_pyproject
from lce_build.config.wheel_builds import WheelBuild, planned_builds
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.pythons import DEFAULT_PYTHONS, PYPYS, RELEASABLE_PYTHONS, Python
from lce_build.platforms.table import BUILDABLE, PLATFORMS, Platform
from lce_build.release.workspace import Workspace, open_workspace
from lce_build.system.console import say
from lce_build.system.errors import UsageError
from lce_build.system.package_managers import only_installs_packages
from lce_build.system.scratch import scratch_folder
from lce_build.toolchains.refresh import read_current_lock
from lce_build.wheels.assignment import describe_left_out, older_pythons
from lce_build.wheels.metadata import backend_metadata

_CMAKE_VERSION = r"(?i)^\s*project\s*\([^)]*?\bVERSION\s+(?P<value>\d[\d.]*)"


def draft_release_file(root: Path, targets: Sequence[Platform], pythons: Sequence[Python]) -> str:
    """Returns the text of a new release.yaml. Empty `targets` or `pythons` mean the usual ones."""
    with open_workspace(root, root / "dist") as workspace:
        if any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
            sections = [*_for_python(workspace, targets, pythons)]
        elif (root / "CMakeLists.txt").is_file():
            sections = [*_for_cmake(workspace, targets or [*BUILDABLE.values()])]
        else:
            raise UsageError(
                f"{root} has no pyproject.toml, setup.py or CMakeLists.txt. Run this at the top of "
                "a project, or write release.yaml yourself."
            )
    heading = "# What this project releases. `lce-build init` makes the workflow from it.\n"
    return heading + "\n\n".join(["version: 2", *sections]) + "\n"


def _for_python(
    workspace: Workspace, targets: Sequence[Platform], pythons: Sequence[Python]
) -> Iterator[str]:
    snapshot = workspace.snapshot
    stated = read_pyproject(snapshot.project).get("project", {})
    name, required = stated.get("name"), stated.get("requires-python", "")
    if not name:
        metadata = backend_metadata(snapshot)
        name, required = metadata["Name"], metadata["Requires-Python"]
    # Few packages have wheels for the others, so most projects could not be tested there.
    usual = [target for target in PLATFORMS.values() if target.runner]
    wanted = (targets or usual) if snapshot.has_native_code else [PLATFORMS["linux-x86_64"]]
    defaults = (*DEFAULT_PYTHONS, *(PYPYS if _enables_pypy(snapshot.project) else ()))
    supported = tuple(each for each in pythons or defaults if each.meets(str(required)))
    settings = WheelSettings(python=supported or tuple(pythons))
    plan = replace(workspace.read_plan(), targets=tuple(wanted), wheels=settings)
    if not (builds := [build for build in planned_builds(plan) if build.is_selected]):
        raise UsageError("the project's `build` and `skip` settings leave no wheel. Change them.")
    yield _project(name)
    yield _targets([build.platform for build in builds])
    chosen = {build.python for build in builds}
    versions = [name for name, python in RELEASABLE_PYTHONS.items() if python in chosen]
    if not pythons:
        for line in describe_left_out(older_pythons(replace(plan, wheels=WheelSettings()))):
            say(f"The release leaves out {line}.")
    yield f"wheels:\n  python: {json.dumps(versions)}{_without_system_packages(builds)}" + (
        ""
        if builds[0].settings.test_command
        else "\n  # Every extension module is imported. To run your own tests too:"
        "\n  # test_requires: [pytest]\n  # test_command: pytest {project}/tests"
    )
    yield "publish:\n  sdists: [.]\n  index: pypi"


def _without_system_packages(builds: Sequence[WheelBuild]) -> str:
    """Returns the lines that set aside a before-all which only installs the system's packages."""
    commands = {build.settings.before_all for build in builds if build.settings.before_all}
    if not commands or not all(map(only_installs_packages, commands)):
        return ""
    say(
        "warning: cibuildwheel's before-all installs system packages, which a cross build cannot. "
        "release.yaml sets it aside. Name any that the wheels need in `wheels.libraries`."
    )
    return (
        "\n  # It only installs system packages. Name any that a cross build needs in `libraries`."
        "\n  ignore_cibuildwheel: [before-all]"
    )


def _enables_pypy(project: Path) -> bool:
    groups = read_pyproject(project).get("tool", {}).get("cibuildwheel", {})
    text = str(groups.get("enable", "")) if isinstance(groups, dict) else ""
    return bool({"pypy", "all"} & {*re.findall(r"[\w-]+", text)})


def _for_cmake(workspace: Workspace, targets: Sequence[Platform]) -> Iterator[str]:
    root = workspace.snapshot.project
    with scratch_folder() as scratch:
        source, lock = workspace.snapshot.copy_to(scratch / "source"), read_current_lock(root)
        programs, libraries = installed_targets(source, scratch / "build", lock)
    if not libraries and len(programs) != 1:
        raise UsageError(
            f"CMake installs no library, and has {len(programs)} programs. Add an install() rule "
            "for what is to be released, or write release.yaml yourself."
        )
    version = ""
    text = (root / "CMakeLists.txt").read_text(encoding="utf-8-sig", errors="replace")
    if re.search(_CMAKE_VERSION, text, re.MULTILINE):
        version = f"\n  version_file: CMakeLists.txt\n  version_regex: '{_CMAKE_VERSION}'"
    elif (root / "VERSION").is_file():
        version = "\n  version_file: VERSION"
    yield _project(cmake_project_name(root)) + version
    yield _targets(targets)
    if libraries:
        yield "# To have a C file built against each archive and run: {example: FILE}\nlibrary: {}"
    else:
        yield (
            f"program:\n  cmake_target: {json.dumps(programs[0])}\n"
            "  # To have it run with arguments that must succeed:\n  # test_arguments: [--version]"
        )


def _project(name: object) -> str:
    if not re.fullmatch(r"\w[\w.+-]*", str(name), re.ASCII):
        raise UsageError(f"'{name}' cannot name a release. Write release.yaml yourself.")
    return f"project:\n  name: {json.dumps(name)}"


def _targets(targets: Sequence[Platform]) -> str:
    return "targets:" + "".join(f"\n  - {target.name}" for target in dict.fromkeys(targets))
