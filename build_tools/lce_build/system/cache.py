"""The per-user cache. It has a folder for each kind of thing, and those hold entries.

An entry is a folder that can be made again. The file ENTRY.last-use is its record: its date is the
last use, and each process that uses the entry holds a shared lock on it. What has no record, such
as a history, is never pruned.
"""

import atexit
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from lce_build.system.errors import UsageError
from lce_build.system.files import beside, exclusive, wait_for_lock, write_atomically

CACHE_VARIABLE = "LCE_BUILD_CACHE"
USE_SUFFIX = ".last-use"
CHECKOUT_SUFFIX = ".checkout"
_COMPLETE = ".complete"

_held: dict[Path, BinaryIO] = {}
"""The locked record of each entry that this process uses."""


def cache_folder(name: str) -> Path:
    """Creates and returns the part of the cache that holds one kind of thing."""
    folder = cache_root() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot create {folder}: {error.strerror}. Set {CACHE_VARIABLE} to a writable folder."
        ) from None
    return folder.resolve()  # Tools that cache by path must see one spelling.


def cache_entry(kind: str, name: str, *, checkout: Path | None = None) -> Path:
    """The path of an entry, which is safe from pruning until this command ends.

    After that it goes, with the files named ENTRY.SUFFIX, once it has long been unused or as soon
    as its `checkout` is gone. The caller creates the folder.
    """
    hold(entry := cache_folder(kind) / name)
    if checkout:
        write_atomically(beside(entry, CHECKOUT_SUFFIX), os.fsencode(checkout.resolve()))
    return entry


def hold(entry: Path) -> None:
    """Records a use of `entry`, and keeps it from being pruned until this command ends."""
    record = beside(entry, USE_SUFFIX)
    with suppress(OSError):  # A read-only cache still serves what it has.
        if record not in _held:
            _held[record] = wait_for_lock(record, shared=True)
        os.utime(record)


def hold_own_python() -> None:
    """Holds the running Python and its environment, if they are entries."""
    for record in _own_records():
        if record.is_file():
            hold(record.with_suffix(""))


def _own_records() -> set[Path]:
    prefixes = (Path(sys.prefix), Path(sys.base_prefix))
    return {beside(prefix, USE_SUFFIX) for prefix in prefixes if prefix.name}


@atexit.register
def release_entries() -> bool:
    """Ends this process's use of all entries. Returns whether it used any but its own Python."""
    has_used_any = bool(_held.keys() - _own_records())
    while _held:
        record, lock = _held.popitem()
        with lock, suppress(OSError):
            os.utime(record)
    return has_used_any


def cache_root() -> Path:
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen).expanduser().resolve()
    variable, default = {
        "win32": ("LOCALAPPDATA", "AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", ".cache"))
    usual = Path(os.environ.get(variable) or os.path.expanduser(f"~/{default}"), "lce-build")  # noqa: PTH111
    with suppress(OSError):
        if usual.is_absolute():
            usual.mkdir(parents=True, exist_ok=True)
            if os.access(usual, os.W_OK):
                return usual.resolve()
    # Containers and package builders often give a user no home to write in.
    if spare := _spare_folder():
        return spare / "cache"
    raise UsageError(f"cannot write in {usual}. Set {CACHE_VARIABLE} to a writable folder.")


def _spare_folder() -> Path | None:
    """Returns a folder outside the home, or None if there can be none that is this user's alone."""
    if sys.platform != "win32":
        folder = Path(f"/var/tmp/lce-build-{os.getuid()}")
        with suppress(OSError):
            folder.mkdir(mode=0o700, exist_ok=True)
            status = folder.lstat()
            allows_programs = not os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0)
            if (status.st_uid, status.st_mode) == (os.getuid(), 0o40700) and allows_programs:
                return folder
    return None


def completion_marker(folder: Path) -> Path:
    """Returns the file that exists once `fill_once` has filled `folder`."""
    return folder / _COMPLETE


def fill_once(
    folder: Path, fill: Callable[[Path], None], *, proof: Path | None = None, prunable: bool = True
) -> Path:
    """Calls `fill` on an empty `folder`, unless an earlier call finished and `proof` still exists.

    A marker, written last, tells a finished folder from an interrupted one. Renaming a draft would
    not do, since virtual environments and conda prefixes record their own path. A `prunable`
    folder is held as an entry of the cache.
    """
    if prunable:
        hold(folder)

    def is_complete() -> bool:
        return (folder / _COMPLETE).exists() and (proof is None or proof.exists())

    if is_complete():
        return folder
    with exclusive(folder):
        if not is_complete():
            (folder / _COMPLETE).unlink(missing_ok=True)
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            try:
                fill(folder)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            (folder / _COMPLETE).touch()
    return folder
