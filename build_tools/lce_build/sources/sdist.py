"""Unpacks an sdist that is to be built."""

import tarfile
import zipfile
import zlib
from pathlib import Path

from lce_build.system.errors import UsageError

MOST_UNPACKED_BYTES = 8 << 30


def unpack(sdist: Path, folder: Path) -> Path:
    """Unpacks `sdist` in `folder`, and returns the project's folder."""
    try:
        if tarfile.is_tarfile(sdist):
            with tarfile.open(sdist) as files:
                _check_size(sdist, sum(member.size for member in files))
                files.extractall(folder, filter="data")
        else:
            with zipfile.ZipFile(sdist) as archive:
                _check_size(sdist, sum(member.file_size for member in archive.infolist()))
                archive.extractall(folder)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UsageError(f"{sdist} is no sdist, or is damaged: {error}. Fetch it again.") from None
    tops = list(folder.glob("*"))
    return tops[0] if len(tops) == 1 and tops[0].is_dir() else folder


def _check_size(sdist: Path, size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise UsageError(f"{sdist} unpacks to over 8 GiB. Unpack it yourself, and name the folder.")
