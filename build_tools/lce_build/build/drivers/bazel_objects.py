"""Bazel's disk cache for the pinned builds, which all checkouts share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lce_build.build.drivers.bazel_options import disk_cache_options
from lce_build.system.cache import cache_folder
from lce_build.system.units import GIB

_MOST_BYTES = GIB
_MOST_IDLE_SECONDS = 14 * 24 * 3600


@contextmanager
def shared_objects() -> Iterator[list[str]]:
    """Yields options for `bazel build`, and trims the cache afterwards."""
    folder = cache_folder("objects")
    try:
        yield disk_cache_options(folder)
    finally:
        trim(folder, _MOST_BYTES, time.time() - _MOST_IDLE_SECONDS)


def trim(folder: Path, most_bytes: int, used_since: float) -> None:
    """Keeps the files that were used last. Bazel dates each one anew whenever it uses it.

    Bazel's own collector runs only in a server that has been idle for minutes, as none is in CI.
    """
    files = []
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # Another checkout may be building.
            if path.is_file():
                status = path.stat()
                files.append((status.st_mtime, status.st_size, path))
    total = 0
    for used, size, path in sorted(files, reverse=True):
        total += size
        if total > most_bytes or used < used_since:
            with suppress(OSError):
                path.unlink()
