"""Finds the requirements among arguments that were written for `pip install`."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dependency_groups import resolve

from lce_build.config.toml_file import read_pyproject
from lce_build.config.wheel_settings import parse_requirement
from lce_build.system.errors import UsageError

_MOST_DEPTH = 10
_VARIABLES = {
    **dict.fromkeys(["-c", "--constraint"], "PIP_CONSTRAINT"),
    **dict.fromkeys(["-i", "--index-url"], "PIP_INDEX_URL"),
    **dict.fromkeys(["-f", "--find-links"], "PIP_FIND_LINKS"),
    "--extra-index-url": "PIP_EXTRA_INDEX_URL",
}
_WITH_A_VALUE = {*_VARIABLES, "--only-binary", "--no-binary"}


def requirements_of_groups(project: Path, groups: Iterable[str]) -> tuple[str, ...]:
    try:
        return resolve(read_pyproject(project).get("dependency-groups", {}), *groups)
    except (LookupError, ValueError, TypeError) as error:
        raise UsageError(f"pyproject.toml: the tests' groups: {error}. Correct it.") from None


def pip_variables_among(words: Sequence[str]) -> dict[str, str]:
    """Returns the indexes and constraints in pip's arguments, as the variables that set them."""
    parts = [part for word in words for part in (shlex.split(word) if word[:1] == "-" else [word])]
    found: dict[str, list[str]] = {}
    for word, following in zip(parts, [*parts[1:], ""], strict=False):
        option, _, value = word.partition("=")
        if name := _VARIABLES.get(option):
            found.setdefault(name, []).append(value or following)
    return {name: " ".join(values) for name, values in found.items()}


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
        elif option := re.fullmatch(r"--group(?:=(.*))?", word):
            yield from requirements_of_groups(folder, [option[1] or next(rest, "")])
        elif word in _WITH_A_VALUE:
            next(rest, None)
        elif not word.startswith(("-", ".", "{")):
            try:
                yield parse_requirement(word)
            except ValueError as error:
                raise UsageError(f"test-requires: {error}") from None
