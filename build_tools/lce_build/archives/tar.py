"""Writes tar files whose bytes depend on nothing but their members."""

import gzip
import io
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from lce_build.system.errors import UsageError

# 1980-01-01, as in the wheels. GNU tar warns of a date of 0.
_MODIFIED = 315532800


@dataclass(frozen=True)
class Member:
    """A file of an archive, or a symbolic link if it has a `link`."""

    name: str
    """Its relative path, with forward slashes."""
    content: bytes = b""
    executable: bool = False
    link: str = ""


def pack_tar(members: Iterable[Member]) -> bytes:
    """A tar of `members` and the folders that lead to them, sorted by name and owned by root."""
    files: dict[str, Member] = {}
    for member in members:
        if files.setdefault(member.name, member) != member:
            raise UsageError(f"two different files would be packed as {member.name}. Rename one.")
    folders = {str(parent) for name in files for parent in PurePosixPath(name).parents} - {"."}
    if clashes := folders & files.keys():
        raise UsageError(f"{min(clashes)} would be packed as a file and as a folder. Rename one.")
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT, encoding="utf-8") as tar:
        for name in sorted([*folders, *files]):
            entry = tarfile.TarInfo(name)
            entry.mtime = _MODIFIED
            if name in folders:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                tar.addfile(entry)
            elif (file := files[name]).link:
                entry.type, entry.mode, entry.linkname = tarfile.SYMTYPE, 0o777, file.link
                tar.addfile(entry)
            else:
                entry.size, entry.mode = len(file.content), 0o755 if file.executable else 0o644
                tar.addfile(entry, io.BytesIO(file.content))
    return buffer.getvalue()


def compress(content: bytes) -> bytes:
    """Compresses with gzip, and records no name, date or system."""
    buffer = io.BytesIO()
    # Not gzip.compress, whose header names the system in some versions of Python.
    with gzip.GzipFile(fileobj=buffer, mode="wb", mtime=0) as file:
        file.write(content)
    return buffer.getvalue()
