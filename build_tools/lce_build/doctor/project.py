"""Works out what the project at hand needs, if there is one."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from lce_build.build.preflight.result import Result
from lce_build.config.plan import Plan
from lce_build.config.release_file import find_release_file, read_plan
from lce_build.config.tool_lock import LOCK_FILE, Lock
from lce_build.system.errors import UsageError
from lce_build.toolchains.refresh import read_current_lock

_BAZEL_FILES = ("MODULE.bazel", "WORKSPACE.bazel", "WORKSPACE")


@dataclass(frozen=True)
class Project:
    root: Path
    finding: Result
    """What was found, or why it could not be read."""
    needs_host_compiler: bool
    needs_cmake: bool
    needs_bazel: bool
    targets: tuple[str, ...] = ()
    lock: Lock | None = None
    """If there is one, builds use its tools and not those on PATH."""


def find_project(config: Path | None, here: Path) -> Project:
    """Raises UsageError over a bad `config`. A bad file that was merely found is a result."""
    if config is not None:
        return _from_plan(read_plan(config), config)
    if not any(_holds_release_file(folder) for folder in (here, *here.parents)):
        return _from_build_files(here)
    try:
        path = find_release_file(here)
        return _from_plan(read_plan(path), path)
    except (UsageError, OSError) as error:
        fix = "Correct the file, or name another with --config."
        return Project(here, Result("project", "failed", str(error), fix), False, False, False)


def _holds_release_file(folder: Path) -> bool:
    return any(
        path.name.lower() in {"release.yaml", "release.yml"} for path in folder.glob("[rR]*")
    )


def _from_plan(plan: Plan, path: Path) -> Project:
    cmake, bazel = bool(plan.cmake_targets or plan.program or plan.library), bool(plan.bazel)
    builds = [name for name, used in [("Bazel", bazel), ("CMake", cmake)] if used]
    targets = tuple(target.name for target in plan.targets) if builds else ()
    pins_tools = builds or (plan.root / LOCK_FILE).exists()
    if not pins_tools and (found := _from_build_files(plan.root)).finding.status == "ok":
        return replace(found, targets=targets)  # The file only says what to publish.
    detail = f"builds with {' and '.join(builds)}" if builds else "describes no build"
    finding = Result("project", "ok", f"{path} {detail}")
    lock = None
    if pins_tools:
        try:
            lock = read_current_lock(plan.root)
        except (UsageError, OSError) as error:
            fix = "Repair the lock, then run this again to try the pinned tools."
            finding = Result("project", "failed", str(error), fix)
            # The tools on PATH are not the ones that it builds with.
            return Project(plan.root, finding, cmake, needs_cmake=False, needs_bazel=False)
    return Project(plan.root, finding, bool(plan.cmake_targets), cmake, bazel, targets, lock)


def _from_build_files(here: Path) -> Project:
    cmake = (here / "CMakeLists.txt").is_file()
    bazel = any((here / name).is_file() for name in _BAZEL_FILES)
    if cmake and bazel:  # Either will do.
        bazel = bool(shutil.which("bazel")) and not shutil.which("cmake")
        cmake = not bazel
    if cmake or bazel:
        finding = Result("project", "ok", f"{here} builds with {'CMake' if cmake else 'Bazel'}")
    else:
        detail = f"{here} has no release.yaml, CMakeLists.txt or Bazel workspace"
        finding = Result("project", "skipped", detail)
    # A Bazel project may bring its own compiler.
    return Project(here, finding, not bazel, cmake, bazel)
