"""Stores artifacts and caches, as GitHub documents that its actions do."""

import glob
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote, unquote

from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint
from lce_build.system.process import capture
from lce_build.system.units import GIB

_MOST_CACHE_BYTES = 10 * GIB


def search(patterns: Iterable[str], workspace: Path, home: Path, *, descend: bool) -> set[Path]:
    """Returns the paths that `patterns` match, less those that a later `!pattern` matches."""
    found: set[Path] = set()
    for pattern in patterns:
        base, rest = _anchored(pattern.removeprefix("!"), workspace, home)
        matches = {base / name for name in glob.glob(rest, root_dir=base, recursive=True)}  # noqa: PTH207
        if descend:
            matches |= {inner for match in matches for inner in match.rglob("*")}
        found = found - matches if pattern.startswith("!") else found | matches
    return found


def _anchored(pattern: str, workspace: Path, home: Path) -> tuple[Path, str]:
    return (home, pattern[2:]) if pattern.startswith("~/") else (workspace, pattern)


class Artifacts:
    """The artifacts of one run. They keep no modes, dates, links or empty folders."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir()

    def upload(
        self,
        name: str,
        patterns: Sequence[str],
        workspace: Path,
        home: Path,
        *,
        overwrite: bool,
        hidden: bool,
    ) -> int:
        """Stores the matching files as an artifact, and returns their number."""
        if not name or re.search(r'["<>:|*?\r\n\\/]', name):
            raise BuildError(f"'{name}' cannot name an artifact.")
        root = _root_of(
            [_anchored(pattern, workspace, home) for pattern in patterns if pattern[0] != "!"]
        )
        found = search(patterns, workspace, home, descend=True)
        names = [path.relative_to(root) for path in found if path.is_file()]
        names = [path for path in names if hidden or not any(part[0] == "." for part in path.parts)]
        artifact = self._folder / name
        if names and artifact.exists():
            if not overwrite:
                raise BuildError(f"this run already has an artifact named {name}.")
            shutil.rmtree(artifact)
        _copy(names, root, artifact)
        return len(names)

    def download(self, name: str, pattern: str, destination: Path, *, merge: bool) -> list[str]:
        """Copies the chosen artifacts to `destination`, and returns their names."""
        stored = sorted(path.name for path in self._folder.iterdir())
        if name and name not in stored:
            raise BuildError(f"this run has no artifact named {name}.")
        matches = [artifact for artifact in stored if fnmatchcase(artifact, pattern or "*")]
        chosen = [name] if name else matches
        for each in chosen:
            source = self._folder / each
            names = [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
            _copy(names, source, destination if merge or len(chosen) == 1 else destination / each)
        return chosen


def _root_of(patterns: Sequence[tuple[Path, str]]) -> Path:
    """Returns the deepest folder that holds each pattern's part before its first wildcard."""
    fixed = [
        base.joinpath(*takewhile(lambda part: not re.search(r"[*?[]", part), Path(rest).parts))
        for base, rest in patterns
    ]
    root = Path(os.path.commonpath(fixed))
    return root.parent if root.is_file() else root


def _copy(names: Iterable[Path], source: Path, destination: Path) -> None:
    for name in names:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, destination / name)


class Caches:
    """The caches that outlast a run. An entry never changes, and serves only its own `patterns`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def restore(self, keys: Sequence[str], patterns: Sequence[str], home: Path) -> str | None:
        """Restores by the first key that matches, whole or as a prefix. Returns the key found."""
        for key in keys:
            exact = self._entry(key, patterns)
            longer = exact.parent.glob(f"{glob.escape(exact.name)}*")
            if entry := exact if exact.exists() else max(longer, key=_saved_at, default=None):
                _tar("--extract", f"--file={entry}", f"--directory={home}")
                os.utime(entry, (time.time(), _saved_at(entry)))
                return unquote(entry.name)
        return None

    def save(self, key: str, patterns: Sequence[str], home: Path) -> bool:
        """Saves the matching paths. Returns False if there are none, or `key` is taken."""
        entry = self._entry(key, patterns)
        paths = sorted(search(patterns, home, home, descend=False))
        if entry.exists() or not paths:
            return False
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder.parent) as scratch:
            draft, names = Path(scratch, "draft"), (str(path.relative_to(home)) for path in paths)
            _tar("--create", "--posix", f"--file={draft}", f"--directory={home}", "--", *names)
            draft.replace(entry)
        self._evict()
        return True

    def _entry(self, key: str, patterns: Sequence[str]) -> Path:
        if not all(pattern.removeprefix("!").startswith("~/") for pattern in patterns):
            raise BuildError("a rehearsal caches only paths that start with ~/.")
        return self._folder / fingerprint(*patterns) / quote(key, safe="")

    def _evict(self) -> None:
        total = 0
        for entry in sorted(self._folder.glob("*/*"), key=lambda file: -file.stat().st_atime):
            total += entry.stat().st_size
            if total > _MOST_CACHE_BYTES:
                entry.unlink()


def _saved_at(entry: Path) -> float:
    return entry.stat().st_mtime


def _tar(*arguments: str) -> None:
    outcome = capture(["tar", *arguments])
    if not outcome.succeeded:
        raise BuildError(f"tar {outcome.ending}:{outcome.tail}")
