"""Compiles tracer.c, runs commands under it, and reads its reports."""

import functools
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint, sha256_of
from lce_build.system.process import capture, module_command

LOOKED, READ, RAN, LISTED, WROTE, APPENDED, MADE_FOLDER, _REMARK = (1 << bit for bit in range(8))
CHANGES = WROTE | APPENDED | MADE_FOLDER

_SOURCES = [Path(__file__).with_name(name) for name in ("tracer.c", "system_calls.h")]
_PROBE_SECONDS = 30


@dataclass
class Trace:
    """All that a command and its children did with files."""

    accesses: dict[str, tuple[int, str]] = field(default_factory=dict)
    """For each path in the order of first use, what was done, and its `signature` beforehand."""
    listings: dict[str, list[str]] = field(default_factory=dict)
    """The entries that each listed folder had. `d` precedes a folder's name, and `-` any other."""
    remarks: list[str] = field(default_factory=list)
    """What it did that the tracer cannot follow."""


def signature(path: str) -> str:
    """Describes a path as the tracer does. That is empty if there is nothing."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    if status.st_mode >> 12 != 0o10:
        return str(status.st_mode)
    return f"{status.st_mode} {status.st_ino} {status.st_size} {status.st_mtime_ns}"


def traced(command: Sequence[str], report: Path, variables: Sequence[str] = ()) -> list[str]:
    """Returns a command that runs `command`. Each of `variables` is NAME=VALUE, or NAME to drop."""
    return [str(_tracer()), str(report), *variables, "--", *command]


def copy_tracer(folder: Path) -> Path:
    return Path(shutil.copy(_tracer(), folder))


def take_trace(report: Path) -> Trace:
    """Reads and deletes the tracer's report."""
    fields = [""]
    with suppress(FileNotFoundError):
        fields = os.fsdecode(report.read_bytes()).split("\0")
        report.unlink()
    if fields.pop() != "end":
        return Trace(remarks=["it could not be traced"])
    trace = Trace()
    for does, before, name in zip(map(int, fields[::3]), fields[1::3], fields[2::3], strict=True):
        if does == _REMARK:
            trace.remarks.append(name)
        elif does == LISTED:
            entries = before.split("/")[:-1]
            trace.listings[name] = [entry for entry in entries if entry[1:] not in (".", "..")]
        else:
            trace.accesses[name] = does, before
    return trace


@functools.cache
def can_trace() -> bool:
    """Tells whether the tracer works here. It needs Linux 5.8, and seccomp's notifications."""
    if sys.platform != "linux" or os.getenv("LCE_BUILD_TRACE") == "0":
        return False
    with suppress(BuildError, OSError), tempfile.TemporaryDirectory() as scratch:
        report, probe = Path(scratch, "report"), Path(scratch, "probe")
        capture(traced(["sh", "-c", ': > "$0"', str(probe)], report), timeout=_PROBE_SECONDS)
        return take_trace(report).accesses.get(str(probe)) == (WROTE, "")
    return False


@functools.cache
def _tracer() -> Path:
    """Compiles the tracer once, with this machine's compiler or else with the pinned zig."""

    def compile_into(folder: Path) -> None:
        arguments: list[str | Path] = ["-O1", "-o", folder / "tracer", _SOURCES[0]]
        if not shutil.which("cc") or not capture(["cc", *arguments]).succeeded:
            # In a process of its own, as the installer would take a share of the memory budget.
            zig = capture([*module_command("lce_build.toolchains"), folder, "zig"]).stdout.strip()
            target = f"--target={platform.machine()}-linux-musl"
            caches = dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], str(folder))
            if not zig or not capture([zig, "cc", target, *arguments], env=caches).succeeded:
                raise BuildError("the tracer cannot be compiled.")

    name = fingerprint(*map(sha256_of, _SOURCES), platform.machine())
    return fill_once(cache_folder("launchers") / name, compile_into) / "tracer"
