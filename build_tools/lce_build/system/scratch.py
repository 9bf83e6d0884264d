"""Temporary folders that can be told from a running build's once their owner has been killed."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lce_build.system.files import exclusive, remove_tree

_PREFIX = "lce-"
_CONTENTS = "scratch"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields an empty temporary folder, and removes it afterwards.

    Its path is resolved. Except on Windows it is plain too, since build systems split a compiler's
    path at spaces. A lock beside it is held for as long as this process needs it.
    """
    outer = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=_parent())).resolve()
    try:
        with exclusive(folder := outer / _CONTENTS):
            folder.mkdir()  # Only now, so that it never exists unlocked while its owner lives.
            try:
                yield folder
            finally:
                with suppress(OSError):
                    remove_tree(folder)
    finally:
        with suppress(OSError):
            remove_tree(outer)


def _parent() -> Path:
    usual = os.path.realpath(tempfile.gettempdir())
    is_plain = re.fullmatch(r"[\w/.-]+", usual, re.ASCII)
    return Path(usual if is_plain or sys.platform == "win32" else "/tmp")
