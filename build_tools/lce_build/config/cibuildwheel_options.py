"""Reads cibuildwheel's options by its own rules, from a project's file and CIBW_* variables."""

import os
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import bracex

from lce_build.config.toml_file import read_pyproject, read_toml
from lce_build.system.errors import UsageError

_FILES = ("cibuildwheel.toml", ".cibuildwheel.toml", "pyproject.toml")
_SYSTEMS = ("linux", "macos", "windows", "android", "ios", "pyodide")
_STRUCTURE = (*_SYSTEMS, "overrides", "select", "inherit")
_FOR_EVERY_WHEEL = ("build", "skip", "test-skip")
_WITHOUT_SYSTEM_VARIABLE = (*_FOR_EVERY_WHEEL, "build-frontend")
_RULES = ("none", "append", "prepend")
COMMANDS = ("before-all", "before-build", "repair-wheel-command", "before-test", "test-command")
ASSIGNMENTS = ("environment", "test-environment")
_SEPARATORS = {**dict.fromkeys(COMMANDS, " && "), "test-extras": ","}
_QUOTED_LISTS = ("test-requires", "test-sources")


def matches(identifier: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(identifier, glob) for text in patterns for glob in bracex.iexpand(text))


def variable_of(key: str) -> str:
    return f"CIBW_{key.upper().replace('-', '_')}"


def parse_config_settings(text: str) -> dict[str, tuple[str, ...]]:
    pairs = [word.partition("=")[::2] for word in shlex.split(text)]
    return {name: tuple(value for other, value in pairs if other == name) for name, _ in pairs}


@dataclass(frozen=True)
class Options:
    """cibuildwheel's options for one wheel."""

    project: Path
    identifier: str
    system: str
    ignored: Collection[str] = ()
    variables: Mapping[str, str] = field(default_factory=os.environ.copy, repr=False)

    def get(self, key: str) -> str | None:
        """Returns an option as a CIBW_* variable would spell it, or None if it is not set."""
        result = None
        for value, rule in self._values_of(key) if key not in self.ignored else ():
            if not value and key.endswith("-image"):
                continue
            try:
                own, earlier = _as_text(key, value), result or ""
                ordered = {"append": (earlier, own), "prepend": (own, earlier)}
                result = _merge(key, *ordered[rule]) if rule in ordered else own
            except ValueError:
                raise self.unreadable(key) from None
        return result

    def keys(self) -> list[str]:
        """Lists the keys that the project's file sets for this wheel."""
        found = (key for table in self._tables() for key in table)
        return [key for key in dict.fromkeys(found) if key not in (*_STRUCTURE, *self.ignored)]

    def unreadable(self, key: str) -> UsageError:
        return UsageError(
            f"cannot read cibuildwheel's {key}, in {self._file.name} or {variable_of(key)}. "
            "Correct its type or quotes."
        )

    @cached_property
    def _file(self) -> Path:
        files = [self.project / name for name in _FILES]
        return next(filter(Path.exists, files), files[-1])

    @cached_property
    def _top(self) -> Mapping[str, Any]:
        is_own_file = self._file.name != "pyproject.toml"
        document = read_toml(self._file) if is_own_file else read_pyproject(self.project)
        missing: dict[str, Any] | None = None if is_own_file else {}
        tools = self._table(document.get("tool", {}), "tool")
        return self._table(tools.get("cibuildwheel", missing), "tool.cibuildwheel")

    def _table(self, value: Any, name: str) -> Mapping[str, Any]:
        if not isinstance(value, dict):
            raise UsageError(
                f"{self._file.name}: cibuildwheel's {name} is not a table. Correct it."
            )
        return value

    def _tables(self) -> list[Mapping[str, Any]]:
        tables = [self._top, self._table(self._top.get(self.system, {}), self.system)]
        overrides = self._top.get("overrides", [])
        for entry in overrides if isinstance(overrides, list) else [overrides]:
            override = self._table(entry, "overrides")
            try:
                patterns = _as_text("select", override["select"]).split()
            except (KeyError, ValueError):
                raise UsageError(
                    f"{self._file.name}: each of cibuildwheel's overrides needs its `select`."
                ) from None
            if matches(self.identifier, patterns):
                tables.append(override)
        return tables

    def _values_of(self, key: str) -> Iterator[tuple[Any, str]]:
        """Yields each value with its rule of inheritance, from the weakest on."""
        for table in self._tables()[: 2 if key in _FOR_EVERY_WHEEL else None]:
            rule = self._rules(table.get("inherit", {})).get(key, "none")
            if key in table:
                yield table[key], rule
        rules = self._rules(self.variables.get("CIBW_INHERIT", ""))
        for name in [key] if key in _WITHOUT_SYSTEM_VARIABLE else [key, f"{key}-{self.system}"]:
            if (value := self.variables.get(variable_of(name))) is not None:
                yield value, rules.get(name, "none")

    def _rules(self, inherit: Any) -> Mapping[str, str]:
        if isinstance(inherit, str):
            pairs = (part.partition(":")[::2] for part in inherit.split(";") if part.strip())
            inherit = {key.strip(): rule.strip() or "append" for key, rule in pairs}
        if not isinstance(inherit, dict) or any(rule not in _RULES for rule in inherit.values()):
            raise UsageError(
                f"cibuildwheel's inherit, in {self._file.name} or CIBW_INHERIT, must give each key "
                f"one of these rules: {', '.join(_RULES)}."
            )
        return inherit


def _as_text(key: str, value: Any) -> str:
    match value:
        case dict() if key in ASSIGNMENTS:
            return " ".join(f'{name}="{setting}"' for name, setting in value.items())
        case dict() if key in ("config-settings", "build-frontend", "container-engine"):
            between, within = (" ", "=") if key == "config-settings" else ("; ", ":")
            return between.join(
                f"{name}{within}{shlex.quote(str(item))}"
                for name, items in value.items()
                for item in (items if isinstance(items, list | tuple) else [items])
            )
        case list() if key not in (*ASSIGNMENTS, "config-settings") and all(
            isinstance(item, str) for item in value
        ):
            words = map(shlex.quote, value) if key in _QUOTED_LISTS else value
            return _SEPARATORS.get(key, " ").join(words)
        case str():
            return value
    raise ValueError(key)


def _merge(key: str, first: str, second: str) -> str:
    if key == "config-settings":
        return _as_text(key, parse_config_settings(first) | parse_config_settings(second))
    return _SEPARATORS.get(key, " ").join(filter(None, [first, second]))
