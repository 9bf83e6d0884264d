"""Hashing, locking and all-or-nothing writing of files."""

import hashlib
import os
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lce_build.system.console import say

LOCK_SUFFIX = ".lock"
_LOCK_POLL_SECONDS = 0.1
_LOCKED_BYTES = 2**30


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def fingerprint(*parts: object) -> str:
    """Returns a short digest of the text of `parts`."""
    return hashlib.sha256(ascii([str(part) for part in parts]).encode()).hexdigest()[:12]


def write_atomically(path: Path, content: bytes) -> None:
    """Replaces a file in one step, so that readers never see a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # A failed write names no file, and so no disk.
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def remove_tree(folder: Path) -> None:
    """Removes a folder with all that it holds, read-only or not, and follows no link."""
    try:
        shutil.rmtree(folder)
    except PermissionError:
        _allow_removal(folder)
        shutil.rmtree(folder)


def _allow_removal(path: Path) -> None:
    status = path.lstat()
    if is_link(status):
        return
    if stat.S_ISDIR(status.st_mode):
        path.chmod(0o700)
        for child in path.iterdir():
            _allow_removal(child)
    elif sys.platform == "win32":  # Elsewhere there is no need, and hard links share a mode.
        path.chmod(0o600)


def is_link(status: os.stat_result) -> bool:
    """Whether the result of an `lstat` is that of a symbolic link, or of a junction on Windows."""
    return stat.S_ISLNK(status.st_mode) or bool(getattr(status, "st_reparse_tag", 0))


def subfolders(folder: Path) -> list[Path]:
    """The folders directly in `folder`, without links to folders."""
    found = []
    for path in sorted(folder.iterdir()):
        with suppress(FileNotFoundError):
            if stat.S_ISDIR((status := path.lstat()).st_mode) and not is_link(status):
                found.append(path)
    return found


def beside(path: Path, suffix: str) -> Path:
    """`path` with `suffix` added to its name."""
    return path.with_name(path.name + suffix)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keeps other lce-build processes out of `folder`. The lock ends with its process."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with wait_for_lock(beside(folder, LOCK_SUFFIX)):
        yield


def wait_for_lock(path: Path, *, shared: bool = False) -> BinaryIO:
    """Locks the file FOLDER.SUFFIX as `try_lock` does, and waits for as long as that takes."""
    if (file := try_lock(path, shared=shared)) is None:
        say(f"Waiting for another lce-build to finish with {path.with_suffix('')}")
        while (file := try_lock(path, shared=shared)) is None:
            time.sleep(_LOCK_POLL_SECONDS)
    return file


def try_lock(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """Creates and locks a file until the result is closed. None if another holder prevents it."""
    with ExitStack() as stack:
        flags = os.O_CREAT | (os.O_RDONLY if shared else os.O_WRONLY)
        file = stack.enter_context(os.fdopen(os.open(path, flags, 0o666), "rb" if shared else "wb"))
        with suppress(BlockingIOError, PermissionError, FileNotFoundError):
            _lock(file.fileno(), shared)
            # Pruning may have removed the file between our opening and our locking it.
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                stack.pop_all()
                return file
    return None


# Not the filelock package: bootstrap.py needs this before anything is installed.
def _lock(descriptor: int, shared: bool) -> None:
    if sys.platform == "win32":
        import msvcrt

        # It has no shared locks, so each sharer takes one byte, and anyone else takes them all.
        os.lseek(descriptor, uuid.uuid4().int % _LOCKED_BYTES if shared else 0, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1 if shared else _LOCKED_BYTES)
    else:
        import fcntl

        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)


def is_in_memory(folder: Path) -> bool:
    if sys.platform != "linux":
        return False
    device = folder.stat().st_dev
    number = f"{os.major(device)}:{os.minor(device)}".encode()
    try:
        mounts = Path("/proc/self/mountinfo").read_bytes().splitlines()
    except OSError:
        return False
    return any(b" - tmpfs " in mount and mount.split()[2] == number for mount in mounts)


def most_open_files() -> int:
    if sys.platform == "win32":
        return 512  # What select() takes there.
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit
