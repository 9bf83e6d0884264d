"""Finds the requirements among arguments that were written for `pip install`."""

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from lce_build.config.wheel_settings import parse_requirement
from lce_build.system.errors import UsageError

_MOST_DEPTH = 10
_WITH_A_VALUE = {"-c", "-i", "-f", "--constraint", "--index-url", "--extra-index-url"}
_WITH_A_VALUE |= {"--find-links", "--only-binary", "--no-binary"}


def requirements_among(words: Iterable[str], folder: Path, depth: int = 0) -> Iterator[str]:
    """Yields the requirements in pip's arguments, and in the files that `-r` names.

    Other options, and folders such as the project's own, are left out.
    """
    rest = (part for word in words for part in (shlex.split(word) if word[:1] == "-" else [word]))
    for word in rest:
        if option := re.fullmatch(r"(?:-r|--requirement=?)(.*)", word):
            file = folder / re.sub(r"^\{(project|package)\}/", "", option[1] or next(rest, ""))
            if not file.is_file() or depth > _MOST_DEPTH:
                raise UsageError(
                    f"test-requires names {file}, which is missing or includes itself."
                )
            text = file.read_text(encoding="utf-8-sig").replace("\\\n", " ")
            lines = re.sub(r"(?m)(^|\s)#.*|\s--hash[= ]\S+", "", text).splitlines()
            yield from requirements_among(
                filter(None, map(str.strip, lines)), file.parent, depth + 1
            )
        elif word in _WITH_A_VALUE:
            next(rest, None)
        elif not word.startswith(("-", ".", "{")):
            try:
                yield parse_requirement(word)
            except ValueError as error:
                raise UsageError(f"test-requires: {error}") from None
