"""Programs that bear a compiler's name, and run it through the launcher.

A build folder remembers their paths, so they are kept in the cache, and work without a governor.
"""

import functools
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lce_build.build.drivers.tool_wrappers import TOOL_WRAPPERS
from lce_build.governor import control, wrapped
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.files import fingerprint, sha256_of

_COMPILER_VARIABLES = ("CC", "CXX", "FC", "CUDACXX", "RUSTC")
_COMPILER = r"([\w.]+-){0,4}(cc|c\+\+|gcc|g\+\+|gfortran|clang|clang\+\+|flang)(-[\d.]+)?"
_COMPILER += r"|nvcc|hipcc|icx|icpx|rustc"
_WRAPPED = re.compile(
    rf"(?i)({_COMPILER}|cl|clang-cl)\.exe"
    if sys.platform == "win32"
    else "|".join([_COMPILER, *TOOL_WRAPPERS])
)

# Dash drops a variable with a dash in its name, as cargo has. --posix skips $BASH_ENV.
_INTERPRETER = "/bin/bash --posix" if Path("/bin/bash").exists() else "/bin/sh"
# A wrapper on the PATH must not hide a program that the build has since put behind it.
# wrapped.program_behind makes the same search.
_FIND_PROGRAM = """\
lce_program={program}
case $PATH in *"${{0%/*}}:"*)
  lce_found=$(PATH=${{PATH##*"${{0%/*}}:"}} command -v "${{0##*/}}") && lce_program=$lce_found
esac"""
# Each takes its folder off the PATH, since ccache, under a compiler's name, would find it again.
_SHELL = """\
#!{shell}
# Written by lce-build. Without a governor, this only runs the compiler.
{find_program}
lce_ours=${{LCE_BUILD_WRAPPERS:-/none}}:
case $PATH in *"$lce_ours"*) PATH=${{PATH%%"$lce_ours"*}}${{PATH#*"$lce_ours"}} ;; esac
[ -z "${{LCE_BUILD_JOB-}}" ] && [ "${{LCE_BUILD_LAUNCH-}}" ] || exec "$lce_program" "$@"
set -- "$lce_program" "$@"
. "$LCE_BUILD_LAUNCH"
"""
_WINDOWS = """\
import os, runpy, sys
os.environ["PATH"] = os.environ["PATH"].replace(os.getenv("LCE_BUILD_WRAPPERS", "?") + ";", "")
sys.argv[:1] = [{launcher!a}, os.getenv("LCE_BUILD_LAUNCH", ""), {program!a}]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def with_wrappers(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment with wrappers in the place of its compilers and build tools."""
    outer = environment.get("LCE_BUILD_WRAPPERS")
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    search_path = os.pathsep.join(folder for folder in folders if folder != outer)
    wrappers = str(_wrap_programs(search_path))
    changed = {"PATH": os.pathsep.join([wrappers, search_path]), "LCE_BUILD_WRAPPERS": wrappers}
    for variable in _COMPILER_VARIABLES:
        # One that is given by name is found on the PATH, and CMake's has a launcher.
        value = environment.get(variable, "")
        first, *rest = [value] if shutil.which(value) else value.split(maxsplit=1) or [""]
        is_batch_file = first.lower().endswith((".bat", ".cmd"))  # Its wrapper would be an .exe.
        if Path(first).is_absolute() and not is_batch_file and (program := shutil.which(first)):
            wrapper = str(wrap(Path(program)))
            if " " not in wrapper or " " in first:  # Make would split it.
                changed[variable] = " ".join([wrapper, *rest])
    _follow_upgrades()
    return {**environment, **changed}


def _wrap_programs(search_path: str) -> Path:
    """Returns a folder with a wrapper for each compiler and build tool on `search_path`."""
    names = {
        entry.name
        for folder in map(Path, search_path.split(os.pathsep))
        if folder.is_absolute() and os.access(folder, os.R_OK) and folder.is_dir()
        for entry in folder.iterdir()
        if _WRAPPED.fullmatch(entry.name)
    }
    found = (shutil.which(name, path=search_path) for name in sorted(names))
    return _folder_of([Path(program) for program in found if program])


def wrap(compiler: Path) -> Path:
    if compiler.is_relative_to(cache_folder("wrappers")):
        return compiler
    return _folder_of([compiler]) / compiler.name


def _follow_upgrades() -> None:
    """Writes each wrapper again whose program has changed. A build folder may still name any."""
    for record in cache_folder("wrappers").glob(f"{_recipe()}-*/*{wrapped.SUFFIX}"):
        with suppress(FileNotFoundError):
            program = Path(os.fsdecode(record.read_bytes()))
            if record.with_suffix("").stat().st_mtime_ns != program.stat().st_mtime_ns:
                _write(record.parent, program)


def _recipe() -> str:
    if sys.platform == "win32":
        return fingerprint(_WINDOWS, *control.windows_launcher())
    return fingerprint(_INTERPRETER, _FIND_PROGRAM, _SHELL, *TOOL_WRAPPERS.values())


def _folder_of(programs: list[Path]) -> Path:
    def fill(folder: Path) -> None:
        for program in programs:
            _write(folder, program)
            (folder / (program.name + wrapped.SUFFIX)).write_bytes(os.fsencode(program))

    # Build folders remember these paths, and use them without lce-build too.
    folder = cache_folder("wrappers") / f"{_recipe()}-{fingerprint(*programs)}"
    return fill_once(folder, fill, prunable=False)


def _write(folder: Path, program: Path) -> None:
    """Writes a wrapper that has its program's date and digest, by which ccache knows a compiler."""
    modified = program.stat().st_mtime_ns
    identity = f"# It stands for {_digest(program.resolve(), modified)}.\n"
    if sys.platform == "win32":
        # Ninja and Python start only a true .exe, so it is made as pip makes a console script.
        from distlib.scripts import ScriptMaker, enquote_executable  # type: ignore[import-untyped]

        python, *options, launcher = control.windows_launcher()
        maker = ScriptMaker(None, str(folder))
        maker.variants, maker.executable = {""}, enquote_executable(python)
        script = _WINDOWS.format(launcher=launcher, program=str(program)) + identity
        maker.script_template = script.replace("%", "%%")
        maker.make(f"{program.stem} = unused:unused", {"interpreter_args": options})
    else:
        script = TOOL_WRAPPERS.get(program.name, _SHELL)
        find_program = _FIND_PROGRAM.format(program=shlex.quote(str(program)))
        text = script.format(shell=_INTERPRETER, find_program=find_program)
        control.write_script(folder / program.name, text + identity)
    os.utime(folder / program.name, ns=(modified, modified))


@functools.cache
def _digest(program: Path, modified: int) -> str:
    return sha256_of(program) if os.access(program, os.R_OK) else str(modified)
