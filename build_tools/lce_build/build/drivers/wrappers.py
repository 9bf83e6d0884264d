"""Puts wrappers, which run a compiler through the launcher, in the place of a command's own."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lce_build.build.drivers.tool_wrappers import TOOL_WRAPPERS
from lce_build.build.drivers.wrapper_files import folder_of, follow_upgrades
from lce_build.system.cache import cache_folder

_COMPILER_VARIABLES = ("CC", "CXX", "FC", "CUDACXX", "RUSTC")
_COMPILER = r"([\w.]+-){0,4}(cc|c\+\+|gcc|g\+\+|gfortran|clang|clang\+\+|flang)(-[\d.]+)?"
_COMPILER += r"|nvcc|hipcc|icx|icpx|rustc"
# Wrapped, ccache finds the compiler itself on the PATH, and not its wrapper.
_WRAPPED = re.compile(
    rf"(?i)({_COMPILER}|cl|clang-cl)\.exe"
    if sys.platform == "win32"
    else "|".join([_COMPILER, "ccache", *TOOL_WRAPPERS])
)

# Builds find these compilers' headers and libraries by where the program is on the PATH.
_TOOLKITS = ("nvcc", "hipcc")


def with_wrappers(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment with wrappers in the place of its compilers and build tools."""
    outer = environment.get("LCE_BUILD_WRAPPERS")
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    search_path = os.pathsep.join(folder for folder in folders if folder != outer)
    wrappers = str(_wrap_programs(search_path))
    changed = {"PATH": os.pathsep.join([wrappers, search_path]), "LCE_BUILD_WRAPPERS": wrappers}
    for variable in _COMPILER_VARIABLES:
        # One that is given by name is found on the PATH, and CMake's has a launcher.
        value = environment.get(variable, "")
        first, *rest = [value] if shutil.which(value) else value.split(maxsplit=1) or [""]
        is_batch_file = first.lower().endswith((".bat", ".cmd"))  # Its wrapper would be an .exe.
        if Path(first).is_absolute() and not is_batch_file and (program := shutil.which(first)):
            wrapper = str(wrap(Path(program)))
            if " " not in wrapper or " " in first:  # Make would split it.
                changed[variable] = " ".join([wrapper, *rest])
    follow_upgrades()
    return {**environment, **changed}


def _wrap_programs(search_path: str) -> Path:
    """Returns a folder with a wrapper for each compiler and build tool on `search_path`."""
    programs: dict[str, list[Path]] = {}
    for folder in map(Path, dict.fromkeys(search_path.split(os.pathsep))):
        if folder.is_absolute() and os.access(folder, os.R_OK) and folder.is_dir():
            for entry in folder.iterdir():
                if _WRAPPED.fullmatch(entry.name) and shutil.which(str(entry)):
                    programs.setdefault(os.path.normcase(entry.name), []).append(entry)
    wrappers = folder_of("path", [programs[name] for name in sorted(programs)])
    if toolkit := next(filter(programs.__contains__, _TOOLKITS), None):
        _link_entries(programs[toolkit][0].parent.parent, wrappers.parent)
    return wrappers


def wrap(compiler: Path) -> Path:
    """Returns a wrapper that has the compiler's neighbours, as builds look there for its tools."""
    if compiler.is_relative_to(cache_folder("wrappers")):
        return compiler
    folder = folder_of("alone", [[compiler]])
    _link_entries(compiler.parent, folder)
    _link_entries(compiler.parent.parent, folder.parent)
    return folder / compiler.name


def _link_entries(original: Path, folder: Path) -> None:
    """Gives `folder` a link to each entry of `original` that it lacks."""
    with suppress(OSError):  # It cannot be listed, or Windows allows no links.
        for name in {*os.listdir(original)} - {*os.listdir(folder)}:  # noqa: PTH208
            with suppress(FileExistsError):
                (folder / name).symlink_to(original / name)
