"""Temporary folders that can be told from a running build's once their owner has been killed."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lce_build.system.files import LOCK_SUFFIX, beside, exclusive, is_link, remove_tree, try_lock

_PREFIX = "lce-"
_CONTENTS = "scratch"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yields an empty temporary folder by its resolved path, and removes it afterwards.

    A lock beside it is held meanwhile, so that pruning can remove it if this process is killed.
    Pruning looks in `scratch_parent()`, which is the default `parent`, and in the cache's folders.
    """
    outer = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent or scratch_parent())).resolve()
    try:
        with exclusive(folder := outer / _CONTENTS):
            folder.mkdir()  # Only now, so that it never exists unlocked while its owner lives.
            yield folder
    finally:
        with suppress(OSError):  # What cannot go yet is left to pruning.
            remove_scratch_folder(outer)


def remove_scratch_folder(outer: Path) -> None:
    """Removes the lock last, so that what an interruption leaves is still known for ours."""
    for folder in (outer / _CONTENTS, outer):
        with suppress(FileNotFoundError):
            remove_tree(folder)


def abandoned_scratch_folders(parent: Path) -> list[Path]:
    """The folders in `parent` that `scratch_folder` made for a process that has ended."""
    return [outer for outer in sorted(parent.glob(_PREFIX + "?" * 8)) if _is_abandoned(outer)]


def _is_abandoned(outer: Path) -> bool:
    lock = beside(contents := outer / _CONTENTS, LOCK_SUFFIX)
    with suppress(OSError):
        is_ours = (
            (sys.platform == "win32" or outer.lstat().st_uid == os.getuid())
            and not any(is_link(path.lstat()) for path in (outer, contents, lock))
            and {*outer.iterdir()} == {contents, lock}
        )
        if is_ours and (held := try_lock(lock)):
            held.close()
            return True
    return False


def scratch_parent() -> Path:
    """The temporary folder, or /tmp if its path is not plain: build systems split at spaces."""
    usual = os.path.realpath(tempfile.gettempdir())
    is_plain = re.fullmatch(r"[\w/.-]+", usual, re.ASCII)
    return Path(usual if is_plain or sys.platform == "win32" else "/tmp")
