"""Digests the files and variables that a job depended on, to tell whether they have changed."""

import hashlib
import json
import os
import re
import shutil
import stat
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from lce_build.system.files import sha256_of
from lce_build.system.process import capture

# These only say where, when and for whom a job runs. Secrets are left out of a checkpoint, even as
# digests.
_UNCOUNTED = re.compile(
    r"PATH|(OLD)?PWD|_|SHLVL|SHELL|HOME|TE?MP(DIR)?|USER|LOGNAME|HOSTNAME|CI|XDG_\w+|VIRTUAL_ENV"
    r"|(COLOR)?TERM|COLUMNS|LINES|NO_COLOR|LANG(UAGE)?|LC_\w+|VSLANG|PYTHONPATH|LD_LIBRARY_PATH"
    r"|(CARGO_)?MAKEFLAGS|MFLAGS|MAKELEVEL|CMAKE_\w+|NUM_JOBS|LCE_BUILD_\w+|GITHUB_\w+|RUNNER_\w+"
    r"|CC|CXX|FC|(?i:.*(token|secret|pass|key|credential|auth|proxy).*)"
)
_CANNOT_READ_VARIABLES = re.compile(
    r"(?i).*(\.([ch](c|h|pp|xx)?|tcc|inc|def|o|a|s|f\d*)|/c\+\+/.*)"
)
_CHUNK_BYTES = 1 << 20


def digest_of(parts: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(list(parts)).encode()).hexdigest()


def counted_variables(environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    return (pair for pair in environment.items() if not _UNCOUNTED.fullmatch(pair[0]))


class Evidence:
    """A thread-safe cache of the digests of files and of the source tree."""

    def __init__(self, project: Path, left_out: Sequence[Path]) -> None:
        self._project, self._left_out = project, left_out
        self._digests: dict[tuple[object, ...], str] = {}
        self._mentions: dict[tuple[str, str], bool] = {}
        self._tree: str | None = None
        self._lock = threading.Lock()

    def state(self, path: str) -> str:
        """Returns a file's digest, or that of a folder's listing if `path` ends in a slash."""
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                return digest_of(sorted(os.listdir(path))) if path.endswith("/") else "folder"
            if not stat.S_ISREG(status.st_mode):
                return "special"
            file = (status.st_dev, status.st_ino or path)
            identity = (file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if identity not in self._digests:
                self._digests[identity] = sha256_of(Path(path))
        except OSError:
            return "missing"
        return self._digests[identity]

    def source_tree(self) -> str:
        """Returns one digest of the project's files, as they were at the first call."""
        with self._lock:
            if self._tree is None:
                paths = sorted(self._sources())
                names = (path.relative_to(self._project).as_posix() for path in paths)
                self._tree = digest_of([*names, *map(self.state, map(str, paths))])
            return self._tree

    def could_read(self, files: Iterable[str], variable: str) -> bool:
        """Whether any of `files` names `variable`, as a program must in order to read it."""
        name = re.escape(os.fsencode(variable))
        # As a C string, in quotes, or as a shell spells it.
        pattern = re.compile(rb"%b(?<=[\0\"'${]%b)(?!\w)" % (name, name))
        for file in files:
            if not _CANNOT_READ_VARIABLES.fullmatch(file) and os.path.isfile(file):
                if (file, variable) not in self._mentions:
                    self._mentions[file, variable] = file_contains(Path(file), pattern)
                if self._mentions[file, variable]:
                    return True
        return False

    def _sources(self) -> Iterator[Path]:
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        known = capture(listing, cwd=self._project).stdout if shutil.which("git") else ""
        pending = [self._project / name for name in known.split("\0") if name] or [self._project]
        while pending:
            path = pending.pop()
            is_build = path != self._project and (path / ".lce-build").is_dir()
            if is_build or path.name in (".git", "__pycache__") or self._is_left_out(path):
                continue
            if path.is_dir() and not path.is_symlink():
                pending += path.iterdir()
            else:
                yield path

    def _is_left_out(self, path: Path) -> bool:
        return any(
            folder != self._project and path.is_relative_to(folder) for folder in self._left_out
        )


def file_contains(path: Path, pattern: re.Pattern[bytes]) -> bool:
    """Searches a file for `pattern`, in chunks, as the governor's memory is in the budget."""
    with suppress(OSError), path.open("rb") as file:
        overlap = b""
        while chunk := file.read(_CHUNK_BYTES):
            if pattern.search(overlap + chunk):
                return True
            overlap = chunk[-2 * len(pattern.pattern) :]
    return False
