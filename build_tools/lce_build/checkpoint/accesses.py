"""Works out from the tracer's report which files a finished job read and wrote."""

import functools
import marshal
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from lce_build.checkpoint import tracer
from lce_build.checkpoint.job_files import JobFiles, Unsavable, depfile_of
from lce_build.checkpoint.paths import PortablePaths
from lce_build.governor.commands import JobCommand
from lce_build.system.process import capture

Accesses = dict[str, tuple[int, tuple[int, ...] | None]]
"""For each path, what was done with it, and its signature beforehand."""

_CHANGES = tracer.WROTE | tracer.APPENDED | tracer.MADE_FOLDER
# These differ between machines that compile alike. A library that ld.so finds is seen itself.
_IRRELEVANT = re.compile(
    r"/(proc|sys|run|var/run)(/|$)|/dev/(?!shm/)"
    r"|/etc/(ld\.so\.cache|localtime|passwd|group|nsswitch\.conf|hostname)$"
    r"|/usr/(lib|share)/locale|.*/gconv/|.*/terminfo(/|$)|.*/__pycache__(/|$)"
    # A compiler cache answers for its own content.
    r"|.*/(\.ccache|\.cache/ccache|\.cache/zig)(/|$)"
)


def traced(command: Sequence[str], report: Path) -> list[str]:
    return [sys.executable, "-I", "-S", "-X", "utf8", tracer.__file__, str(report), *command]


@functools.cache
def can_trace() -> bool:
    """Whether the tracer works here. It needs Linux 5.8, and seccomp notifications to be free."""
    if sys.platform != "linux" or os.getenv("LCE_BUILD_TRACE") == "0":
        return False
    with tempfile.TemporaryDirectory() as scratch:
        report, probe = Path(scratch, "report"), Path(scratch, "probe")
        capture(traced(["sh", "-c", ': > "$0"', str(probe)], report), timeout=30)
        return (take_report(report) or {}).get(str(probe)) == (tracer.WROTE, None)


def take_report(report: Path) -> Accesses | None:
    """Reads and deletes the tracer's report. Returns None if it is missing or incomplete."""
    if not report.is_file():
        return None
    is_whole, seen = marshal.loads(report.read_bytes())
    report.unlink()
    return {os.fsdecode(path): access for path, access in seen.items()} if is_whole else None


def observed_files(job: JobCommand, accesses: Accesses, paths: PortablePaths) -> JobFiles:
    cache = job.environment.get("CCACHE_DIR") or os.devnull
    accesses = {
        name: access
        for name, access in accesses.items()
        if not (_IRRELEVANT.match(name) or name.startswith(cache) or paths.is_irrelevant(name))
    }
    changed = {os.path.normpath(name) for name, (done, _) in accesses.items() if done & _CHANGES}
    # One file may have gone by several names. The first to be used saw it as it was.
    merged: Accesses = {}
    for name, (done, before) in accesses.items():
        key = normal if (normal := os.path.normpath(name)) in changed else name
        earlier, before = merged.get(key, (0, before))
        merged[key] = earlier | done, before

    search_path = job.environment.get("PATH", os.defpath)
    searched = set(search_path.split(os.pathsep))
    files = JobFiles([], [], depfile_of(job))
    for name, (done, before) in merged.items():
        folder, base = os.path.split(name)
        now = tracer.signature(name)
        if done & _CHANGES and (now != before or now is None):
            if _is_output(Path(name), done, before, paths):
                files.written.append(Path(name))
        elif now != before:
            raise Unsavable(f"{name} changed as it ran")
        elif folder in searched and (now is None or shutil.which(base, path=search_path) == name):
            files.programs.add(base)  # The next machine's PATH may have other folders.
        elif not done & tracer.MADE_FOLDER:
            files.read.append(f"{name}/" if done & tracer.LISTED else name.rstrip("/") or "/.")
            if done & tracer.RAN and now and (interpreter := _interpreter_of(name)):
                files.read.append(interpreter)
    return files


def _is_output(path: Path, done: int, before: tuple[int, ...] | None, paths: PortablePaths) -> bool:
    """Whether a changed path is an output. Raises Unsavable if it could not be restored."""
    if not os.path.lexists(path):
        if before is not None:
            raise Unsavable(f"it removes {path}")
        return False  # A temporary file.
    if paths.output_name(path) is None:
        if done & _CHANGES == tracer.APPENDED:
            return False  # A log.
        raise Unsavable(f"it writes {path}, outside the build folder")
    if path.is_symlink() or not path.is_file():
        if done & tracer.MADE_FOLDER and path.is_dir() and any(path.iterdir()):
            return False  # It comes back with its files.
        raise Unsavable(f"it makes {path}, which is no plain file")
    if done & tracer.APPENDED or (before and done & tracer.READ):
        raise Unsavable(f"it changes {path} in place")
    return True


def _interpreter_of(program: str) -> str | None:
    """Returns the interpreter on a script's #! line, which the kernel opens untraced."""
    with Path(program).open("rb") as file:
        named = re.match(rb"#! *(/\S+)", file.readline(256))
    return os.fsdecode(named[1]) if named else None
