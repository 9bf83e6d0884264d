"""Describes the files that a result depended on, to tell whether they have changed."""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lce_build.platforms.host import cpu_features
from lce_build.system.files import sha256_of

MISSING, SPECIAL = "missing", "special"
CPU = "/proc/cpuinfo"
"""Stands for this machine's CPU. Its text also has the clock rate of the moment."""

_LOADER = re.compile(rb"#! *(\S+)|\x7fELF.*?\0(/[^\0]*/ld[-.][^\0/]*)\0", re.DOTALL)
_HEADER_BYTES = 4096
_CHUNK_BYTES = 1 << 20


def digest_of(parts: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(list(parts)).encode()).hexdigest()


def listing_state(entries: Iterable[str]) -> str:
    return digest_of(sorted(entry for entry in entries if entry != "d__pycache__"))


class Evidence:
    """A thread-safe cache of what is known of files, for as long as they are unchanged."""

    def __init__(self) -> None:
        self._digests: dict[tuple[object, ...], str] = {}
        self._loaders: dict[str, str] = {}

    def state(self, path: str) -> str:
        """Describes a file, link or folder, or a folder's entries if `path` ends in a slash."""
        if path == CPU:
            return cpu_features()
        link = ""
        try:
            if path.endswith("/"):
                with os.scandir(path) as entries:
                    return listing_state(map(_as_listed, entries))
            if stat.S_ISLNK((status := os.lstat(path)).st_mode):
                link = f"{os.readlink(path)} -> "
                status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                return link + (
                    f"folder {status.st_mode}" if stat.S_ISDIR(status.st_mode) else SPECIAL
                )
            file = (status.st_dev, status.st_ino or path)
            identity = (
                file,
                status.st_mode,
                status.st_size,
                status.st_mtime_ns,
                status.st_ctime_ns,
            )
            if identity not in self._digests:
                self._digests[identity] = f"{status.st_mode} {sha256_of(Path(path))}"
        except OSError:
            return link + MISSING
        return link + self._digests[identity]

    def loaders_of(self, program: str) -> list[str]:
        """Lists what the kernel opens, untraced, to run a program: interpreters, and ld.so."""
        if (state := self.state(program)) not in self._loaders:
            named = None
            with suppress(OSError), Path(program).open("rb") as file:
                named = _LOADER.match(file.read(_HEADER_BYTES))
            self._loaders[state] = os.fsdecode(named[1] or named[2]) if named else ""
        loader = self._loaders[state]
        return [loader, *self.loaders_of(loader)] if loader not in ("", program) else []


def _as_listed(entry: os.DirEntry[str]) -> str:
    return ("d" if entry.is_dir(follow_symlinks=False) else "-") + entry.name


def file_contains(path: Path, pattern: re.Pattern[bytes]) -> bool:
    """Searches a file for `pattern`, in chunks, as the governor's memory is in the budget."""
    with path.open("rb") as file:
        overlap = b""
        while chunk := file.read(_CHUNK_BYTES):
            if pattern.search(overlap + chunk):
                return True
            overlap = chunk[-len(pattern.pattern) :]
    return False
