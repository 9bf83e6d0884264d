"""Reads the settings for building and testing wheels, from flags or release.yaml's `wheels`."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from lce_build.config.values import inner_path, matching, parsed, plain_name
from lce_build.config.yaml_file import Value
from lce_build.platforms.pythons import PYTHONS, RELEASABLE_PYTHONS, Python
from lce_build.platforms.table import BUILDABLE, RELEASABLE, Platform
from lce_build.system.errors import suggest
from lce_build.system.units import parse_duration

# Those for which auditwheel has a policy.
_GLIBC_MINORS = (17, 24, 26, 27, 28, 31, 34, 35, 36, 37, 38, 39)


class CibuildwheelCommand(str):
    """A command that was written for cibuildwheel, and so for a machine that is thrown away."""


@dataclass(frozen=True)
class WheelSettings:
    """The wheel settings from one source. None leaves a setting to a source of lower priority."""

    python: tuple[Python, ...] | None = None
    glibc: tuple[int, int] | None = None
    build: tuple[str, ...] | None = None
    """Patterns of identifiers such as cp311-win_amd64, as are `skip` and `test_skip`."""
    skip: tuple[str, ...] | None = None
    environment: str | None = None
    """Assignments for a shell."""
    environment_pass: tuple[str, ...] | None = None
    config_settings: Mapping[str, tuple[str, ...]] | None = None
    before_all: str | None = None
    before_build: str | None = None
    repair_wheel_command: str | None = None
    libraries: tuple[str, ...] | None = None
    """conda-forge's packages."""
    before_test: str | None = None
    test_environment: str | None = None
    test_command: str | None = None
    test_requires: tuple[str, ...] | None = None
    test_extras: tuple[str, ...] | None = None
    test_sources: tuple[str, ...] | None = None
    test_skip: tuple[str, ...] | None = None
    test_timeout: float | None = None
    ignore_cibuildwheel: tuple[str, ...] | None = None
    """The keys of cibuildwheel's to treat as not set."""
    refusals: tuple[str, ...] | None = None
    """Why its other keys keep our own toolchains from building the wheel."""

    def over(self, weaker: "WheelSettings") -> "WheelSettings":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(weaker, **{key: value for key, value in values.items() if value is not None})


def parse_targets(text: str) -> tuple[Platform, ...]:
    return _choose(text, RELEASABLE, BUILDABLE, "target")


def parse_pythons(text: str) -> tuple[Python, ...]:
    return _choose(text, RELEASABLE_PYTHONS, PYTHONS, "Python")


def _choose(
    text: str, choices: Mapping[str, Any], usual: Iterable[str], kind: str
) -> tuple[Any, ...]:
    """Picks the choices that `text` names. The name `all` stands for the `usual` ones."""
    names = [name.strip() for name in text.lower().split(",")]
    for name in names:
        if name not in (*choices, "all"):
            raise ValueError(f"there is no {kind} '{name}'. {suggest(name, [*choices, 'all'])}")
    names += usual if "all" in names else ()
    return tuple(choice for name, choice in choices.items() if name in names)


def parse_glibc(text: str) -> tuple[int, int]:
    known = {f"2.{minor}": (2, minor) for minor in _GLIBC_MINORS}
    if text not in known:
        raise ValueError(f"no manylinux tag has glibc '{text}'. {suggest(text, known)}")
    return known[text]


def parse_requirement(text: str) -> str:
    try:
        return str(Requirement(text))
    except InvalidRequirement:
        raise ValueError(f"'{text}' is not a requirement such as pytest>=8.") from None


def read_wheel_settings(values: Mapping[str, Value]) -> WheelSettings:
    return WheelSettings(**{key: _READERS[key](value) for key, value in values.items()})


def _each(read: Callable[[Value], str]) -> Callable[[Value], tuple[str, ...]]:
    return lambda value: tuple(map(read, value.items()))


def _pythons(value: Value) -> tuple[Python, ...]:
    return tuple(python for item in value.items() for python in parsed(item, parse_pythons))


def _environment(value: Value) -> str:
    assignments = []
    for name, text in value.entries(keep_case=True).items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise text.error(f"'{name}' cannot name a variable. Use letters, digits and _.")
        assignments.append(f"{name}={shlex.quote(text.text())}")
    return "\n".join(assignments)


def _config_settings(value: Value) -> dict[str, tuple[str, ...]]:
    return {
        key: tuple(item.text() for item in (setting.items() if setting.is_list else [setting]))
        for key, setting in value.entries(keep_case=True).items()
    }


_READERS: dict[str, Callable[[Value], Any]] = {
    "python": _pythons,
    "glibc": lambda value: parsed(value, parse_glibc),
    "skip": _each(Value.text),
    "environment": _environment,
    "environment_pass": _each(lambda item: matching(item, r"[A-Za-z_]\w*", "a variable's name")),
    "config_settings": _config_settings,
    "before_all": Value.text,
    "before_build": Value.text,
    "repair_wheel_command": Value.text,
    "libraries": _each(lambda item: matching(item, r"\w[\w .*<>=!,+-]*", "a conda package")),
    "before_test": Value.text,
    "test_environment": _environment,
    "test_command": Value.text,
    "test_requires": _each(lambda item: parsed(item, parse_requirement)),
    "test_extras": _each(plain_name),
    "test_sources": _each(inner_path),
    "test_skip": _each(Value.text),
    "test_timeout": lambda value: parsed(value, parse_duration),
    "ignore_cibuildwheel": _each(
        lambda item: matching(item, r"[\w-]+", "a key such as before-all")
    ),
}
WHEEL_KEYS = tuple(_READERS)
