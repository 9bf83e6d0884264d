"""Records which compiler each of lce-build's own wrappers stands for."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from lce_build.system.cache import cache_folder
from lce_build.system.files import write_atomically

PROGRAMS, RECORDS = "bin", ".lce-build-records"
"""The folders, side by side, of some wrappers and of their records."""


def write_record(file: Path, stamp: str, programs: Sequence[Path]) -> None:
    write_atomically(file, os.fsencode("\0".join([stamp, *map(str, programs)])))


def read_record(file: Path) -> tuple[str, list[Path]]:
    stamp, *programs = os.fsdecode(file.read_bytes()).split("\0")
    return stamp, [*map(Path, programs)]


def program_behind(file: str, search_path: str) -> str:
    """Returns the program that a wrapper would run, or `file` itself if it is no wrapper."""
    wrapper = Path(file)
    record = wrapper.parent.parent / RECORDS / wrapper.name
    if not wrapper.is_relative_to(cache_folder("wrappers")) or not record.is_file():
        return file
    _, is_listed, later = search_path.rpartition(f"{wrapper.parent}:")
    found = is_listed and shutil.which(wrapper.name, path=later)
    return found or str(read_record(record)[1][0])
