"""Tells a disk that is full or read-only from other failures, and says which disk it is."""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lce_build.system.cache import CACHE_VARIABLE, cache_root
from lce_build.system.errors import BuildError
from lce_build.system.units import GIB, MIB, format_size

_NO_SPACE = "No space left on device"
_READ_ONLY = "Read-only file system"
# Libraries and other programs pass on the system's words, but seldom its error code.
_REFUSAL = re.compile(
    rf"{_NO_SPACE}|{_READ_ONLY}|(?:Dis[ck] q|Q)uota exceeded|There is not enough space on the disk"
    r"|No usable temporary directory"
)
_CUT_SHORT = re.compile(r"bytes\s+were\s+received\s+\([^/)]+/([\d.]+)\s+([kMG])B\)")
_MADE_BY_TEMPFILE = re.compile(r"(?:lce-|tmp)[a-z\d_]{8}")
_TEMPORARY_VARIABLE = "TMP" if sys.platform == "win32" else "TMPDIR"


class DiskError(BuildError):
    """A disk refused a write, so neither the network nor the files are at fault."""


def disk_error(failure: BaseException | str, *folders: Path) -> DiskError | None:
    """Returns the error to report if an exception, or a program's output, blames a disk.

    `folders` are where the work was writing. The default is the cache and the temporary folder.
    """
    if isinstance(failure, DiskError):
        return failure
    if not (refusal := _REFUSAL.search(str(failure))):
        return _no_room_for_pips_download(str(failure))
    if isinstance(failure, OSError):
        path = failure.filename2 or failure.filename
        if isinstance(path, str | os.PathLike):
            folders = (Path(path).parent,)
    if "temporary" in refusal[0]:
        folders = (temporary_folder(),)
    return _error(refusal[0], folders or (cache_root(), temporary_folder()))


def raise_if_disk_error(failure: BaseException | str, *folders: Path) -> None:
    if error := disk_error(failure, *folders):
        raise error from None


def full_disk_among(*folders: Path) -> DiskError | None:
    """Returns the error for a disk that has no room now, where a failure could not be logged."""
    full = [folder for folder in folders if _free_bytes(folder) < MIB]
    return _error(_NO_SPACE, full) if full else None


def describe(error: Exception, *folders: Path) -> str:
    """Returns the message for any exception. Only a BuildError has a remedy of its own."""
    if isinstance(error, BuildError):
        return str(error)
    plain = str(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}"
    return str(disk_error(error, *folders) or plain)


def temporary_folder() -> Path:
    # Not tempfile's choice, which fails or passes over the folder if it is full.
    return Path(os.environ.get(_TEMPORARY_VARIABLE) or "/tmp")


def _no_room_for_pips_download(output: str) -> DiskError | None:
    """Finds a download that cannot fit, which pip reports as a broken connection."""
    if not (size := _CUT_SHORT.search(output)):
        return None
    needed = 2 * float(size[1]) * 1000 ** " kMG".index(size[2])  # One copy is for its cache.
    folder = temporary_folder()
    return _error(_NO_SPACE, [folder]) if _free_bytes(folder) < needed else None


def _error(refusal: str, folders: Iterable[Path]) -> DiskError:
    places = [*dict.fromkeys(Path(os.path.realpath(folder)) for folder in folders)]
    if refusal == _READ_ONLY:
        likely = [place for place in places if not os.access(_existing(place), os.W_OK)]
        remedy = "Make the disk writable"
    else:
        # What failed may have removed its files since, and a quota does not show at all.
        likely = [place for place in places if _free_bytes(place) < 2 * GIB]
        remedy = "Free some space there"
    advice = dict(map(_name_and_way_out, likely or places))
    return DiskError(
        f"cannot write in {' or '.join(advice)}: {refusal}. "
        f"{remedy}, or {', or '.join(dict.fromkeys(advice.values()))}."
    )


def _name_and_way_out(folder: Path) -> tuple[str, str]:
    free = f"({format_size(_free_bytes(folder))} free)"
    if folder.is_relative_to(cache := cache_root()):
        return f"the cache {cache} {free}", f"set {CACHE_VARIABLE} to a folder on another disk"
    # A project or its output may lie in the temporary folder too, and would not move with it.
    made = [each for each in (folder, *folder.parents) if _MADE_BY_TEMPFILE.fullmatch(each.name)]
    if made or folder == Path(os.path.realpath(temporary_folder())):
        temporary = made[-1].parent if made else folder
        way_out = f"set {_TEMPORARY_VARIABLE} to a folder on another disk"
        return f"the temporary folder {temporary} {free}", way_out
    return f"{folder} {free}", "use a folder on another disk"


def _existing(folder: Path) -> Path:
    return next(filter(os.path.exists, (folder, *folder.parents)), folder)


def _free_bytes(folder: Path) -> int:
    """The room on a folder's disk, which is none if it can hold no more files."""
    with suppress(OSError):
        if sys.platform != "win32":
            usage = os.statvfs(_existing(folder))
            if usage.f_files and not usage.f_favail:
                return 0
        return shutil.disk_usage(_existing(folder)).free
    return 0
