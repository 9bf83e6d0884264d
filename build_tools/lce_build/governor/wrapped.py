"""Tells which compiler one of lce-build's own wrappers stands for."""

import os
import shutil
from pathlib import Path

from lce_build.system.cache import cache_folder

SUFFIX = ".wraps"
"""Beside each wrapper, a file with this suffix holds the path of its program."""


def program_behind(file: str, search_path: str) -> str:
    """Returns the program that a wrapper would run, or `file` itself if it is no wrapper."""
    wrapper, record = Path(file), Path(file + SUFFIX)
    if not wrapper.is_relative_to(cache_folder("wrappers")) or not record.is_file():
        return file
    _, is_listed, later = search_path.rpartition(f"{wrapper.parent}:")
    found = is_listed and shutil.which(wrapper.name, path=later)
    return found or os.fsdecode(record.read_bytes())
