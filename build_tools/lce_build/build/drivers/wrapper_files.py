"""Writes the programs that bear a compiler's name, and run it through the launcher.

A build folder remembers their paths, so they are kept in the cache, and work without a governor.
ccache takes a wrapper for the compiler, so its content and date change when the compiler's do.
"""

import functools
import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lce_build.build.drivers.tool_wrappers import TOOL_WRAPPERS
from lce_build.governor import control, wrapped
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.files import fingerprint, sha256_of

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


def folder_of(purpose: str, programs: Sequence[Sequence[Path]]) -> Path:
    """Returns a folder with a wrapper for the first program of each list.

    The others are those of the same name that it may run in turn, as a link to ccache does.
    """

    def fill(entry: Path) -> None:
        (entry / wrapped.PROGRAMS).mkdir()
        for namesakes in programs:
            _write(entry, namesakes)

    name = fingerprint(purpose, *(program for namesakes in programs for program in namesakes))
    entry = cache_folder("wrappers") / f"{_recipe()}-{name}"
    return fill_once(entry, fill, prunable=False) / wrapped.PROGRAMS


def follow_upgrades() -> None:
    """Writes each wrapper again whose programs have changed. A build folder may still name any."""
    for file in cache_folder("wrappers").glob(f"{_recipe()}-*/{wrapped.RECORDS}/[!.]*"):
        with suppress(OSError):  # Another project's compiler may be gone, or out of reach.
            stamp, programs = wrapped.read_record(file)
            if stamp != _stamp(programs):
                _write(file.parents[1], programs)


def _recipe() -> str:
    if sys.platform == "win32":
        return fingerprint(_WINDOWS, *control.windows_launcher())
    return fingerprint(_INTERPRETER, _FIND_PROGRAM, _SHELL, *TOOL_WRAPPERS.values())


def _stamp(programs: Sequence[Path]) -> str:
    statuses = (program.stat() for program in programs if program.exists())
    return fingerprint(*((each.st_ino, each.st_size, each.st_ctime_ns) for each in statuses))


def _write(entry: Path, programs: Sequence[Path]) -> None:
    stamp, name = _stamp(programs), programs[0].name
    files = [program.resolve() for program in programs if program.exists()]
    content = fingerprint(*(_digest(file, _stamp([file])) for file in files))
    date = int(fingerprint(content, *(file.stat().st_mtime_ns for file in files))[:7], 16)
    with tempfile.TemporaryDirectory(dir=entry) as drafts:  # Another build may be running it.
        _write_draft(draft := Path(drafts, name), programs[0], f"# It stands for {content}.\n")
        os.utime(draft, (date, date))
        draft.replace(entry / wrapped.PROGRAMS / name)
    wrapped.write_record(entry / wrapped.RECORDS / name, stamp, programs)


def _write_draft(file: Path, program: Path, comment: str) -> None:
    if sys.platform == "win32":
        # Ninja and Python start only a true .exe, so it is made as pip makes a console script.
        from distlib.scripts import ScriptMaker, enquote_executable  # type: ignore[import-untyped]

        python, *options, launcher = control.windows_launcher()
        maker = ScriptMaker(None, str(file.parent))
        maker.variants, maker.executable = {""}, enquote_executable(python)
        script = _WINDOWS.format(launcher=launcher, program=str(program)) + comment
        maker.script_template = script.replace("%", "%%")
        maker.make(f"{program.stem} = unused:unused", {"interpreter_args": options})
    else:
        script = TOOL_WRAPPERS.get(program.name, _SHELL)
        find_program = _FIND_PROGRAM.format(program=shlex.quote(str(program)))
        text = script.format(shell=_INTERPRETER, find_program=find_program)
        control.write_script(file, text + comment)


@functools.cache
def _digest(program: Path, stamp: str) -> str:
    return sha256_of(program) if os.access(program, os.R_OK) else stamp
