"""Reads the kinds of value that release.yaml's sections share."""

import fnmatch
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TypeVar

from lce_build.config.pins import read_pins
from lce_build.config.yaml_file import Value
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.system.errors import UsageError, suggest

_Parsed = TypeVar("_Parsed")


def parsed(value: Value, parse: Callable[[str], _Parsed]) -> _Parsed:
    try:
        return parse(value.text())
    except ValueError as error:
        raise value.error(str(error)) from None


def matching(value: Value, pattern: str, description: str) -> str:
    if not re.fullmatch(pattern, value.text(), re.ASCII):
        raise value.error(f"expected {description}, not '{value.text()}'.")
    return value.text()


def plain_name(value: Value) -> str:
    return matching(value, r"\w[\w.+-]*", "a plain name, without spaces or slashes")


def target_named(name: str, where: Value) -> Platform:
    if name not in PLATFORMS:
        raise where.error(f"there is no target '{name}'. {suggest(name, PLATFORMS)}")
    return PLATFORMS[name]


def targets_matching(items: list[Value]) -> tuple[str, ...]:
    """Returns the names of the targets that match any of the patterns."""
    found = []
    for item in items:
        pattern = item.text().lower()
        if not (matches := fnmatch.filter(PLATFORMS, pattern)):
            raise item.error(f"no target matches '{pattern}'. {suggest(pattern, PLATFORMS)}")
        found += matches
    return tuple(name for name in PLATFORMS if name in found)


def inner_path(value: Value) -> str:
    path = PurePosixPath(value.text().replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or path.parts[0].endswith(":"):
        raise value.error(f"expected a relative path that stays inside, not '{value.text()}'.")
    return str(path)


def existing_file(value: Value, root: Path) -> str:
    if not (root / inner_path(value)).is_file():
        raise _no_such_file(value, root)
    return inner_path(value)


def pins_file(value: Value, root: Path) -> str:
    """Returns the path of a file of pins, and parses it so that a mistake shows early."""
    name = existing_file(value, root)
    read_pins(root / name)
    return name


def matching_files(value: Value, root: Path) -> list[str]:
    pattern = inner_path(value)
    if any("**" in part and part != "**" for part in pattern.split("/")):
        raise value.error(f"in '{pattern}', ** must stand alone between slashes, as in a/**/*.py.")
    # Before Python 3.13, a final ** matches only folders.
    matches = root.glob(f"{pattern}/*" if pattern.endswith("**") else pattern)
    if files := [path.relative_to(root).as_posix() for path in matches if path.is_file()]:
        return files
    raise _no_such_file(value, root)


def _no_such_file(value: Value, root: Path) -> UsageError:
    """Suggests a spelling for the first part of the path that does not exist."""
    folder, hint = root, "Correct it, or remove it."
    for part in inner_path(value).split("/"):
        if re.search(r"[*?[]", part) or not folder.is_dir():
            break
        if not (folder / part).exists():
            hint = suggest(part, (path.name for path in folder.iterdir()))
            break
        folder /= part
    return value.error(f"no file matches '{value.text()}'. {hint}")
