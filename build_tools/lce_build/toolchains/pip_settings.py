"""What a project's `environment` tells pip: its indexes, constraints and credentials."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lce_build.system.files import sha256_of

_INCLUDED = re.compile(r"(?m)^[^\w\n#]*?(?:-[cr]|--constraint|--requirement)[ =]*([^\s\0]+)")
_WITH_PATHS = ("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT", "PIP_FIND_LINKS")
_INDEXES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")
# These are meant for the target's compilers and Python, and pip runs in this machine's.
_FOR_THE_TARGET = re.compile(
    r"\w*FLAGS|\w*PATH|_?PYTHON\w*|CC|CXX|FC|AR|NM|RANLIB|LD\w*|CMAKE_\w+|MACOSX_\w+|SDKROOT"
)


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "****@", text)


def path_of_url(url: str) -> str | None:
    parts = urlsplit(url)
    return unquote(parts.path) if parts.scheme == "file" else None


@dataclass(frozen=True)
class PipSettings:
    assigned: Mapping[str, str] = field(default_factory=dict, repr=False)
    folder: Path = Path()
    """Where its relative paths start."""

    def environment(self) -> dict[str, str]:
        own = {
            name: " ".join(map(self._located, value.split())) if name in _WITH_PATHS else value
            for name, value in self.assigned.items()
            if not _FOR_THE_TARGET.fullmatch(name)
        }
        return {**os.environ, **own}

    @property
    def sources(self) -> list[str]:
        """Says where packages come from, for a cache's key. It is the same in any copy."""
        chosen = {name: os.environ.get(name, "") for name in _INDEXES}
        chosen |= {name: text for name, text in self.assigned.items() if name.startswith("PIP_")}
        return [
            f"{name}={without_credentials(text).replace(str(self.folder.absolute()), '')}"
            for name, text in sorted(chosen.items())
            if text
        ]

    @property
    def constraints(self) -> list[str]:
        """Returns the digest of each file of constraints."""
        names = self.assigned.get("PIP_CONSTRAINT", os.environ.get("PIP_CONSTRAINT", "")).split()
        return [sha256_of(file) for name in names if (file := self.folder / name).is_file()]

    @property
    def local_paths(self) -> list[str]:
        """Lists the files of constraints, and the folders of wheels, with a slash at their end."""
        words = " ".join(self.environment().get(name, "") for name in _WITH_PATHS).split()
        paths = filter(None, (word if "://" not in word else path_of_url(word) for word in words))
        found = [*map(self.folder.joinpath, paths)]
        for path in found:  # It grows by the files that each includes.
            names = _INCLUDED.findall(os.fsdecode(path.read_bytes())) if path.is_file() else []
            found += {Path(os.path.normpath(path.parent / name)) for name in names} - {*found}
        return [f"{path}/" if path.is_dir() else str(path) for path in found]

    def _located(self, word: str) -> str:
        # As a URL, since pip splits the list at spaces.
        path = (self.folder / word).absolute()
        return path.as_uri() if "://" not in word and path.exists() else word
