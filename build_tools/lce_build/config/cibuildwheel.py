"""Reads `[tool.cibuildwheel]`, so that a project that has it needs no other settings."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import bracex
from dependency_groups import resolve

from lce_build.config.wheel_settings import WheelSettings
from lce_build.system.errors import UsageError

_SYSTEMS = ("linux", "macos", "windows")
_OTHER_SYSTEMS = ("android", "ios", "pyodide")
_COMMANDS = ("before-build", "test-command")
_WORDS = (
    "build",
    "skip",
    "test-requires",
    "test-extras",
    "test-groups",
    "test-sources",
    "test-skip",
)
_HONOURED = (*_COMMANDS, *_WORDS, "environment", "config-settings")
_QUOTED_OR_SEPARATOR = re.compile(r"""("[^"]*"|'[^']*')|(?<=[\w.}])\\(?=[\w.])""")


def matches(identifier: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(identifier, glob) for text in patterns for glob in bracex.iexpand(text))


@dataclass(frozen=True)
class Cibuildwheel:
    pyproject: Mapping[str, Any]

    @property
    def _top(self) -> Mapping[str, Any]:
        return _table(self.pyproject.get("tool", {}).get("cibuildwheel", {}), "tool.cibuildwheel")

    @property
    def _overrides(self) -> list[Mapping[str, Any]]:
        overrides = self._top.get("overrides", [])
        listed = overrides if isinstance(overrides, list) else [overrides]
        return [_table(table, "overrides") for table in listed]

    def keys_not_honoured(self) -> list[str]:
        tables = [("", self._top, [*_SYSTEMS, *_OTHER_SYSTEMS, "overrides"])]
        tables += [
            (f"{system}.", _table(self._top.get(system, {}), system), []) for system in _SYSTEMS
        ]
        tables += [("overrides.", table, ["select", "inherit"]) for table in self._overrides]
        found = (
            prefix + key
            for prefix, table, own in tables
            for key in table
            if key not in (*_HONOURED, *own)
        )
        return [
            *dict.fromkeys(found),
            *(system for system in _OTHER_SYSTEMS if system in self._top),
        ]

    def settings_for(self, identifier: str, system: str) -> WheelSettings:
        values: dict[str, list[Any]] = {}
        for table in self._tables_for(identifier, system):
            rules = _table(table.get("inherit", {}), "inherit")
            for key in filter(table.__contains__, _HONOURED):
                own, earlier = _as_list(key, table[key]), values.get(key, [])
                merged = {"append": [*earlier, *own], "prepend": [*own, *earlier]}
                values[key] = merged.get(str(rules.get(key)), own)
        for key in values.keys() & _COMMANDS if system == "windows" else ():
            values[key] = [*map(_with_slashes, values[key])]
        groups = self._requirements_of(values.pop("test-groups", []))
        whole = {key.replace("-", "_"): _from_list(key, parts) for key, parts in values.items()}
        settings = WheelSettings(**whole)
        return replace(settings, test_requires=(*(settings.test_requires or ()), *groups))

    def _tables_for(self, identifier: str, system: str) -> Iterator[Mapping[str, Any]]:
        yield from (self._top, _table(self._top.get(system, {}), system))
        for table in self._overrides:
            if matches(identifier, _as_list("select", table.get("select", ""))):
                yield table

    def _requirements_of(self, groups: list[str]) -> tuple[str, ...]:
        try:
            return resolve(self.pyproject.get("dependency-groups", {}), *groups)
        except (LookupError, ValueError, TypeError) as error:
            raise UsageError(f"pyproject.toml: test-groups: {error}. Correct it.") from None


def _table(value: Any, name: str) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise UsageError(f"pyproject.toml: cibuildwheel's {name} is not a table. Correct it.")
    return value


def _as_list(key: str, value: Any) -> list[Any]:
    """Returns a setting as a list, so that two tables' values can be concatenated."""
    try:
        match key, value:
            case "environment", dict():
                # The values are expanded as within double quotes.
                return [f'{name}="{setting}"' for name, setting in value.items()]
            case "config-settings", dict():
                lists = {
                    name: setting if isinstance(setting, list) else [setting]
                    for name, setting in value.items()
                }
                return [(name, str(item)) for name, items in lists.items() for item in items]
            case "config-settings", str():
                return [word.partition("=")[::2] for word in shlex.split(value)]
            case _, str() if key in (*_COMMANDS, "environment"):
                return [value] if value.strip() else []
            case "test-extras", str():
                return value.replace(",", " ").split()
            case _, str():
                return shlex.split(value)
            case _, list() if (
                all(isinstance(word, str) for word in value) and key != "config-settings"
            ):
                is_selector = key in ("build", "skip", "test-skip", "select")
                return " ".join(value).split() if is_selector else list(value)
    except ValueError:
        pass
    raise UsageError(
        f"pyproject.toml: cannot read cibuildwheel's {key}. Correct its type or quotes."
    )


def _with_slashes(command: str) -> str:
    """Replaces the backslashes of a cmd command's unquoted paths, which sh would drop."""
    return _QUOTED_OR_SEPARATOR.sub(lambda match: match[1] or "/", command)


def _from_list(key: str, parts: list[Any]) -> Any:
    if key == "config-settings":
        return {
            name: tuple(setting for other, setting in parts if other == name) for name, _ in parts
        }
    if key == "environment":
        return "\n".join(parts)
    return " && ".join(parts) if key in _COMMANDS else tuple(parts)
