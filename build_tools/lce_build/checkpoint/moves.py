"""Decides whether a plain compile's object would be the same after its folders have moved."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from lce_build.checkpoint.accesses import Unsavable
from lce_build.checkpoint.compiler_options import Options
from lce_build.checkpoint.evidence import file_contains
from lce_build.checkpoint.paths import JobPaths, PortablePaths, spellings_of

HOLDS_A_PATH = "they hold the path of a folder that has moved; -ffile-prefix-map avoids that"
# The compiler, and not the preprocessor, turns these into text that has a path.
_NAMES_ITS_FILE = rb"__builtin_(?:FILE|source_location)\b|__PRETTY_FUNCTION__|__FUNCSIG__"


def forbidden_text(
    options: Options, earlier: PortablePaths, paths: JobPaths, objects: Iterable[Path]
) -> bytes:
    """Returns a pattern for the preprocessed text that would tie an object to its folders.

    Raises Unsavable if it is tied to them whatever that text is.
    """
    if not (moves := paths.moves_since(earlier)):
        return b""
    if options.fixed_by:
        raise Unsavable(f"a folder has moved, and {options.fixed_by} may have kept its path")
    maps = options.prefix_maps
    earlier_maps = [tuple(earlier.local(paths.portable(part)) for part in each) for each in maps]
    forbidden = [_pattern_for(now for _, now in moves)]
    for before, now in moves:
        names = _mapped(now, maps)
        kinds = {kind for kind, _ in names}
        is_in_debug_data = options.has_debug_data and not kinds & {"file", "debug"}
        if is_in_debug_data or names != _mapped(before, earlier_maps):
            raise Unsavable(HOLDS_A_PATH)
        if not kinds & {"file", "macro"}:
            forbidden.append(_NAMES_ITS_FILE)
    # Some compilers record a folder unasked.
    if holds_a_folder(objects, [before for before, _ in moves]):
        raise Unsavable(HOLDS_A_PATH)
    return b"|".join(forbidden)


def holds_a_folder(files: Iterable[Path], folders: list[str]) -> bool:
    """Tells whether any of the files has the path of any of the folders."""
    pattern = re.compile(_pattern_for(folders))
    return bool(folders) and any(file_contains(file, pattern) for file in files)


def _mapped(folder: str, maps: Iterable[tuple[str, ...]]) -> list[tuple[str, str]]:
    """Lists what each map that applies makes of a folder, as compilers differ on which wins."""
    path = folder.replace(os.sep, "/") + "/"
    olds = ((kind, old.replace(os.sep, "/"), new) for kind, old, new in maps)
    return [(kind, new + path[len(old) :]) for kind, old, new in olds if path.startswith(old)]


def _pattern_for(folders: Iterable[str]) -> bytes:
    spellings = {os.fsencode(text) for folder in folders for text in spellings_of(folder)}
    return b"|".join(map(re.escape, spellings))
