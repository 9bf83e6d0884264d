"""Checks that a folder can be written, and has room. Starts no process."""

import errno
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lce_build.build.preflight.result import Result
from lce_build.system.cache import cache_folder
from lce_build.system.errors import UsageError
from lce_build.system.files import is_in_memory
from lce_build.system.units import GIB, MIB, format_size

_TRIAL_BYTES = 64 * 1024  # Too much for a file system to keep in the file's own entry.
_FEW_FILES = 5000


@dataclass(frozen=True)
class Purpose:
    name: str
    ample_bytes: int
    how_to_move: str
    avoid_memory: bool = False


BUILD = Purpose("build folder", GIB, "build in another folder", avoid_memory=True)
CACHE = Purpose("cache", 2 * GIB, "set LCE_BUILD_CACHE to another folder", avoid_memory=True)
TEMPORARY = Purpose(
    "temporary folder",
    256 * MIB,
    f"set {'TMP' if sys.platform == 'win32' else 'TMPDIR'} to another folder",
)


@dataclass(frozen=True)
class FolderFacts:
    path: Path
    write_error: OSError | None = None
    free_bytes: int = 0
    free_files: int | None = None
    """The free inodes, or None where the file system sets no limit."""
    is_in_memory: bool = False


def check_build_folder(path: Path) -> Result:
    return judge_folder(BUILD, inspect_folder(path))


def check_cache() -> Result:
    try:
        return judge_folder(CACHE, inspect_folder(cache_folder("")))
    except UsageError as error:
        cause, _, fix = str(error).rpartition(". ")
        return Result(CACHE.name, "failed", cause, fix)


def check_temporary_folder() -> Result:
    # Not tempfile's choice: it passes over a bad folder in silence, and some compilers do not.
    variables = ("TMP", "TEMP", "USERPROFILE") if sys.platform == "win32" else ("TMPDIR",)
    path = Path(next(filter(None, map(os.environ.get, variables)), "/tmp"))
    if not os.path.lexists(path):
        fix = f"Create it, or {TEMPORARY.how_to_move}."
        return Result(TEMPORARY.name, "failed", f"{path} does not exist", fix)
    return judge_folder(TEMPORARY, inspect_folder(path))


def inspect_folder(path: Path) -> FolderFacts:
    """Measures `path`, or its nearest existing parent if it does not exist yet."""
    path = path.absolute()
    existing = next((each for each in (path, *path.parents) if os.path.lexists(each)), path)
    try:
        _write_trial_file(existing)
    except OSError as error:
        return FolderFacts(path, error)
    free_bytes = shutil.disk_usage(existing).free
    return FolderFacts(path, None, free_bytes, _free_files(existing), is_in_memory(existing))


def judge_folder(purpose: Purpose, facts: FolderFacts) -> Result:
    """Turns a folder's facts into a result. Only a refused write is a failure."""
    name, path, move = purpose.name, facts.path, purpose.how_to_move
    make_room = f"Free some space there, or {move}."
    if error := facts.write_error:
        fix = {
            errno.ENOSPC: make_room,
            errno.EDQUOT: make_room,
            errno.EFBIG: "Raise the limit on a file's size (`ulimit -f`).",
            errno.ENOTDIR: f"Remove the file that is in its way, or {move}.",
            errno.ENOENT: f"Check the links and mounts on the way to it, or {move}.",
        }.get(error.errno or 0, f"Make it writable, or {move}.")
        return Result(name, "failed", f"cannot write in {path}: {error.strerror}", fix)
    free = format_size(facts.free_bytes)
    if facts.free_bytes < purpose.ample_bytes:
        return Result(name, "warning", f"{path} has only {free} free", make_room)
    if facts.free_files is not None and facts.free_files < _FEW_FILES:
        detail = f"{path} has room for only {facts.free_files} more files"
        return Result(name, "warning", detail, f"Delete some files there, or {move}.")
    if facts.is_in_memory and purpose.avoid_memory:
        detail = f"{path} is on a tmpfs, so its files take memory from the budget"
        return Result(name, "warning", detail, f"If memory is short, {move}, on a disk.")
    return Result(name, "ok", f"{path} is writable, with {free} free")


def _write_trial_file(folder: Path) -> None:
    """Writes and removes a file, since permission bits miss quotas and read-only mounts."""
    trial = folder / f".lce-build-{os.urandom(6).hex()}"
    try:
        trial.write_bytes(bytes(_TRIAL_BYTES))
    finally:
        with suppress(OSError):
            trial.unlink()


def _free_files(folder: Path) -> int | None:
    if sys.platform == "win32":
        return None
    usage = os.statvfs(folder)
    return usage.f_favail if usage.f_files else None
