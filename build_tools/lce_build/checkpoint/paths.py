"""Names a job's paths so that they still hold when its folders are elsewhere."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from lce_build.governor.driver import Root


class PortablePaths:
    def __init__(self, roots: Sequence[Root]) -> None:
        # Longest first, as one may lie inside another.
        self.roots = sorted(roots, key=lambda root: -len(str(root.path)))
        self._spellings = [(f"<{root.name}>", root.path.as_posix()) for root in self.roots]
        if os.sep != "/":
            self._spellings += [(f"<{root.name}\\>", str(root.path)) for root in self.roots]
        self._above = {str(folder) for root in roots for folder in root.path.parents}
        self._pinned = tuple(str(root.path) for root in roots if root.is_pinned)

    def portable(self, text: str) -> str:
        for placeholder, root in self._spellings:
            if root in text:
                text = re.sub(rf"{re.escape(root)}(?![\w.-])", lambda _: placeholder, text)  # noqa: B023
        return text

    def local(self, text: str) -> str:
        for placeholder, root in self._spellings if "<" in text else ():
            text = text.replace(placeholder, root)
        return text

    def is_irrelevant(self, path: str) -> bool:
        """Whether no job can depend on `path`: it is above a root, or in a pinned tool."""
        return path.rstrip("/") in self._above or path.startswith(self._pinned)

    def output_name(self, path: Path) -> str | None:
        """Returns `path` as ROOT/PATH, or None if no job may write there."""
        root = next((root for root in self.roots if path.is_relative_to(root.path)), None)
        if root is None or not root.takes_outputs:
            return None
        return f"{root.name}/{path.relative_to(root.path).as_posix()}"

    def output_path(self, name: str) -> Path | None:
        """Returns the path of an `output_name`, or None if it leads out of the output roots."""
        first, *rest = PurePosixPath(name).parts
        for root in (named for named in self.roots if named.name == first and named.takes_outputs):
            if (
                (path := root.path.joinpath(*rest))
                .parent.resolve()
                .is_relative_to(root.path.resolve())
            ):
                return path
        return None
