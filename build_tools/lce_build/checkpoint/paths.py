"""Names a job's paths so that they still hold when its folders are elsewhere."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from lce_build.governor.driver import Root


def spellings_of(folder: str) -> list[str]:
    """Returns a folder's path as commands, string literals and depfiles write it."""
    posix = folder.replace(os.sep, "/")
    in_depfile = re.sub(r"[ #]", r"\\\g<0>", posix).replace("$", "$$")
    return [posix, folder, re.sub(r'["\\]', r"\\\g<0>", folder), in_depfile]


class PortablePaths:
    """Puts a placeholder for each root's folder in a text, and the folder for the placeholder."""

    def __init__(self, folders: Mapping[str, str]) -> None:
        self.folders = dict(folders)
        self._spellings = {
            f"\0{name}:{number}\0": spelling
            for name, folder in folders.items()
            for number, spelling in enumerate(spellings_of(folder))
        }
        self._placeholders = {text: name for name, text in reversed(self._spellings.items())}
        # Longest first, as one may lie inside another.
        choices = map(re.escape, sorted(self._placeholders, key=len, reverse=True))
        self._folder = re.compile(rf"(?:{'|'.join(choices)})(?![\w.-])")

    def portable(self, text: str) -> str:
        return self._folder.sub(lambda match: self._placeholders[match[0]], text)

    def local(self, text: str) -> str:
        if "\0" not in text:
            return text
        return re.sub(r"\0[\w-]+:\d\0", lambda match: self._spellings.get(match[0], ""), text)

    def carried_over(self, content: bytes, earlier: "PortablePaths") -> bytes:
        """Returns a text that was written under `earlier`, as it would be written here."""
        if earlier.folders == self.folders:
            return content
        return os.fsencode(self.local(earlier.portable(os.fsdecode(content))))


class JobPaths(PortablePaths):
    """The roots of a job in this stage."""

    def __init__(self, roots: Sequence[Root]) -> None:
        super().__init__({root.name: str(root.path) for root in roots})
        self.roots = sorted(roots, key=lambda root: -len(str(root.path)))
        self.above = {str(folder) for root in roots for folder in root.path.parents}
        """The folders that only lead to a root."""

    def moves_since(self, earlier: PortablePaths) -> list[tuple[str, str]]:
        """Lists the earlier and the present folder of each root that the user has moved."""
        chosen = (root.name for root in self.roots if not root.is_arbitrary)
        places = ((earlier.folders.get(name, ""), self.folders[name]) for name in chosen)
        return [(before, now) for before, now in places if before != now]

    def output_name(self, path: Path) -> str | None:
        """Returns `path` as ROOT/PATH, or None if no job may write there."""
        for root in self.roots:
            if (inside := str(path).removeprefix(f"{root.path}{os.sep}")) != str(path):
                return f"{root.name}/{inside.replace(os.sep, '/')}" if root.takes_outputs else None
        return None

    def output_path(self, name: str) -> Path | None:
        """Returns the path of an `output_name`, or None if it leads out of the output roots."""
        first, *rest = PurePosixPath(name).parts
        for root in (named for named in self.roots if named.name == first and named.takes_outputs):
            path = root.path.joinpath(*rest)
            if path.parent.resolve().is_relative_to(root.path.resolve()):
                return path
        return None
