"""Programs that bear a compiler's name, and run it through the launcher.

A build folder remembers their paths, so they are kept in the cache, and work without a governor.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from lce_build.build.drivers.jobserver import MAKE_WRAPPER
from lce_build.governor import control
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.files import fingerprint

_COMPILER = r"([\w.]+-){0,4}(cc|c\+\+|gcc|g\+\+|gfortran|clang|clang\+\+|flang)(-[\d.]+)?"
_COMPILER += r"|nvcc|hipcc|icx|icpx|rustc"
_WRAPPED = re.compile(
    rf"(?i)({_COMPILER}|cl|clang-cl)\.exe" if sys.platform == "win32" else rf"{_COMPILER}|g?make"
)

# Each takes its folder off the PATH, since ccache, under a compiler's name, would find it again.
_SHELL = """\
#!/bin/sh
# Written by lce-build. Without a governor, this only runs the compiler.
ours=${{LCE_BUILD_WRAPPERS:-/none}}:
case $PATH in *"$ours"*) PATH=${{PATH%%"$ours"*}}${{PATH#*"$ours"}} ;; esac
[ -z "$LCE_BUILD_JOB" ] && [ "$LCE_BUILD_LAUNCH" ] || exec {program} "$@"
exec "$LCE_BUILD_LAUNCH" {program} "$@"
"""
_WINDOWS = """\
import os, runpy, sys
os.environ["PATH"] = os.environ["PATH"].replace(os.getenv("LCE_BUILD_WRAPPERS", "?") + ";", "")
sys.argv[:1] = [{launcher!a}, os.getenv("LCE_BUILD_LAUNCH", ""), {program!a}]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def wrap_programs(search_path: str) -> Path:
    """Returns a folder with a wrapper for each compiler and Make on `search_path`."""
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
    return _folder_of([compiler]) / compiler.name


def _folder_of(programs: list[Path]) -> Path:
    recipe = (
        [_WINDOWS, *control.windows_launcher()]
        if sys.platform == "win32"
        else [_SHELL, MAKE_WRAPPER]
    )

    def fill(folder: Path) -> None:
        for program in programs:
            _write(folder, program)

    # Build folders remember these paths, and use them without lce-build too.
    folder = cache_folder("wrappers") / fingerprint(*recipe, *programs)
    return fill_once(folder, fill, prunable=False)


def _write(folder: Path, program: Path) -> None:
    if sys.platform == "win32":
        # Ninja and Python start only a true .exe, so it is made as pip makes a console script.
        from distlib.scripts import ScriptMaker, enquote_executable  # type: ignore[import-untyped]

        python, *options, launcher = control.windows_launcher()
        maker = ScriptMaker(None, str(folder))
        maker.variants, maker.executable = {""}, enquote_executable(python)
        script = _WINDOWS.format(launcher=launcher, program=str(program))
        maker.script_template = script.replace("%", "%%")
        maker.make(f"{program.stem} = unused:unused", {"interpreter_args": options})
    else:
        script = MAKE_WRAPPER if program.name.endswith("make") else _SHELL
        control.write_script(
            folder / program.name, script.format(program=shlex.quote(str(program)))
        )
