"""Checks that CMake, Ninja or Make, and Bazel start."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from lce_build.build.preflight.result import Result, absent, excused
from lce_build.doctor.project import Project
from lce_build.doctor.trial import TrialFailed, first_line, try_command
from lce_build.system.errors import BuildError
from lce_build.toolchains.provision import provision


@dataclass(frozen=True)
class _Program:
    tool: str
    """The program's name in the tool lock."""
    names_on_path: tuple[str, ...]
    how_to_install: str
    oldest: tuple[int, int] = (0, 0)


_CMAKE = _Program("cmake", ("cmake",), "Install a current CMake (`pip install cmake`).", (3, 24))
_NINJA = _Program("ninja", ("ninja",), "Install Ninja (`pip install ninja`).")
_MAKE = _Program("make", ("gmake", "make", "mingw32-make"), _NINJA.how_to_install)
_BAZEL = _Program("bazel", ("bazel", "bazelisk"), "Install Bazelisk, and put it on PATH as bazel.")


def check_cmake(project: Project) -> Result:
    return _check("cmake", _CMAKE, project, needed=project.needs_cmake)


def check_bazel(project: Project) -> Result:
    return _check("bazel", _BAZEL, project, needed=project.needs_bazel)


def check_ninja_or_make(project: Project) -> Result:
    name, needed = "ninja or make", project.needs_cmake
    if project.lock is not None or _find(_NINJA):  # A Ninja that is there gets chosen.
        return _check(name, _NINJA, project, needed=needed)
    if _find(_MAKE):
        return _check(name, _MAKE, project, needed=needed)
    return absent(name, "neither is on PATH", _NINJA.how_to_install, needed=needed)


def _find(program: _Program) -> Path | None:
    found = next(filter(None, map(shutil.which, program.names_on_path)), None)
    return Path(found).absolute() if found else None


def _check(name: str, program: _Program, project: Project, *, needed: bool) -> Result:
    if project.lock is not None and not needed:  # Trying it could mean a large download.
        return Result(name, "skipped", "release.yaml builds nothing with it")
    fix = program.how_to_install
    try:
        if project.lock is not None:
            installed = provision(project.lock.tool(program.tool))
            path, label = installed.entry, f"the pinned {program.tool}"
            fix = f"Delete {installed.root} to have it installed again."
            java = installed.root / "lib" / "jvm" / "bin" / "java"
            if program is _BAZEL and java.parent.is_dir():  # --version starts only the client.
                try_command("its Java runtime", [java, "-Xmx32m", "-version"])
        elif found := _find(program):
            path, label = found, str(found)
        else:
            return absent(name, "not on PATH", fix, needed=needed)
        printed = try_command(label, [path, "--version"], cwd=project.root)
    except TrialFailed as failure:
        return excused(Result(name, "failed", str(failure), fix), needed=needed)
    except BuildError as error:
        return Result(name, "failed", str(error), "Correct that, and run this again.")

    version = re.search(r"(\d+)\.(\d+)(?:\.\d+)?", printed)
    if version is None:
        detail = f"{label} printed '{first_line(printed)}' instead of its version"
    elif (int(version[1]), int(version[2])) < program.oldest:
        oldest = ".".join(map(str, program.oldest))
        detail = f"{label} is version {version[0]}, and `lce-build {name}` needs {oldest} or newer"
        if project.lock is not None:
            fix = "Raise its version in toolchains/tools.toml, and run `lce-build lock`."
    else:
        return Result(name, "ok", f"{label} starts, and is version {version[0]}")
    return excused(Result(name, "failed", detail, fix), needed=needed)
