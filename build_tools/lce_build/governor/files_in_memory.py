"""Measures what a build has written to a tmpfs, which is in no process's memory."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lce_build.system.files import is_in_memory
from lce_build.system.units import MIB

_NOTABLE_BYTES = 8 * MIB
_CLOCK_TICK_SECONDS = 0.02  # Files are dated by a coarser clock.


class FilesInMemory:
    def __init__(self, own: Iterable[Path], shared: Iterable[Path]) -> None:
        """Watches the given folders, ignoring what the `shared` ones already hold."""
        self._started = time.time() - _CLOCK_TICK_SECONDS
        self._foreign: dict[Path, set[Path]] = {path: set() for path in own if _is_tmpfs(path)}
        self._foreign |= {path: set(path.iterdir()) for path in shared if _is_tmpfs(path)}
        self._used = self._usage()
        self.added: dict[Path, int] = {}

    def measure(self) -> int:
        """Returns the bytes added, searching again only if the file systems' usage has changed."""
        if abs((used := self._usage()) - self._used) > _NOTABLE_BYTES:
            seen: set[int] = set()
            sizes = {folder: self._new_bytes(folder, seen) for folder in self._foreign}
            self._used, self.added = used, {folder: size for folder, size in sizes.items() if size}
        return sum(self.added.values())

    def _usage(self) -> int:
        return sum(shutil.disk_usage(folder).used for folder in self._foreign if folder.is_dir())

    def _new_bytes(self, folder: Path, seen: set[int]) -> int:
        total, pending = 0, [folder]
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in (item for item in entries if Path(item) not in self._foreign[folder]):
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(Path(entry))
                    elif (status := entry.stat(follow_symlinks=False)).st_ino not in seen:
                        seen.add(status.st_ino)
                        if status.st_ctime >= self._started:
                            total += getattr(status, "st_blocks", 0) * 512
        return total


def _is_tmpfs(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and folder.is_dir() and is_in_memory(folder)
