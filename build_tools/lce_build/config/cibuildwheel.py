"""Turns cibuildwheel's options into our settings, so that a project that has them needs no more.

Each of its keys is honoured, or is known not to change a wheel, or is refused.
"""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from lce_build.config.cibuildwheel_options import (
    ASSIGNMENTS,
    COMMANDS,
    Options,
    parse_config_settings,
    variable_of,
)
from lce_build.config.requirements_file import requirements_of_groups
from lce_build.config.wheel_settings import CibuildwheelCommand, WheelSettings, parse_glibc

_WORDS = ("build", "skip", "test-skip", "environment-pass")
_QUOTED_WORDS = ("test-requires", "test-sources")
HONOURED = (
    *(*COMMANDS, *ASSIGNMENTS, *_WORDS, *_QUOTED_WORDS),
    *("config-settings", "test-extras", "test-groups", "build-frontend", "container-engine"),
)
WITHOUT_EFFECT = (
    # Our targets and Pythons choose the wheels.
    *("archs", "enable", "free-threaded-support"),
    # These set cibuildwheel's own tools, and its checks of a finished wheel.
    *("build-verbosity", "dependency-versions", "audit-command", "audit-requires"),
    # These are for Android, iOS and Pyodide.
    *("xbuild-tools", "xbuild-files", "test-runtime", "pyodide-version"),
)
IMAGE_KEY = re.compile(r"(many|musl)linux-\w+-image")
# Here the backend always sees what before-build has installed.
_HARMLESS_ARGUMENTS = re.compile(
    r"--no-(build-)?isolation|-n|--skip-dependency-check|-x|--verbose|-v+"
)
_OFFICIAL_IMAGE = re.compile(
    r"(?:[\w.]+/pypa/)?(m\w+linux(?:2014|_\d_\d+))(?:_[a-z]\w+)?(?:[:@].+)?"
)
_QUOTED_OR_SEPARATOR = re.compile(r"""("[^"]*"|'[^']*')|(?<=[\w.}])\\(?=[\w.])""")
# Where cibuildwheel puts the sources in its container.
_CONTAINER_FOLDER = re.compile(r"""(^|[\s"'=:;,]|-[IL]|file://)/project(?![\w.-])""")


def settings_of(options: Options) -> WheelSettings:
    values: dict[str, Any] = {}
    for key in HONOURED:
        if (text := options.get(key)) is not None:
            try:
                values[key.replace("-", "_")] = _parse(key, text, options.system)
            except ValueError:
                raise options.unreadable(key) from None
    frontend, engine = values.pop("build_frontend", ()), values.pop("container_engine", ())
    if groups := values.pop("test_groups", ()):
        more = requirements_of_groups(options.project, groups)
        values["test_requires"] = (*values.get("test_requires", ()), *more)
    image = _image_of(options)
    refusals = (
        f"cibuildwheel's {key} cannot be honoured: {reason} Then list {key} under "
        "`wheels.ignore_cibuildwheel` in release.yaml."
        for key, reason in _refusals(options, frontend, engine, image)
    )
    return WheelSettings(**values, glibc=_glibc_of(image), refusals=tuple(refusals))


def keys_without_effect(options: Options) -> list[str]:
    """Lists the keys that are set, but that cannot change the wheel and so are not used."""
    suffixes = ("", f"_{options.system.upper()}")
    return [
        key
        for key in WITHOUT_EFFECT
        if key in set(options.keys())
        or any(variable_of(key) + suffix in options.variables for suffix in suffixes)
    ]


def _parse(key: str, text: str, system: str) -> Any:
    if system == "linux":
        text = _CONTAINER_FOLDER.sub(r"\1{project}", text)
    if key in COMMANDS:
        return CibuildwheelCommand(_with_slashes(text) if system == "windows" else text)
    if key in ASSIGNMENTS:
        return text
    if key == "config-settings":
        return parse_config_settings(text)
    if key in ("build-frontend", "container-engine"):
        return tuple(re.sub(r"(^|;)\s*(name|args)\s*:|;", " ", text).split())
    return tuple(shlex.split(text) if key in _QUOTED_WORDS else _words(key, text))


def _words(key: str, text: str) -> list[str]:
    return (text.replace(",", " ") if key == "test-extras" else text).split()


def _with_slashes(command: str) -> str:
    """Replaces the backslashes of a cmd command's unquoted paths, which sh would drop."""
    return _QUOTED_OR_SEPARATOR.sub(lambda match: match[1] or "/", command)


def _image_key(options: Options) -> str:
    return f"{options.identifier.partition('-')[2].replace('_', '-', 1)}-image"


def _image_of(options: Options) -> str:
    """Returns the name of the container image that is set for this wheel, if any."""
    image = (options.system == "linux" and options.get(_image_key(options))) or ""
    return official[1] if (official := _OFFICIAL_IMAGE.fullmatch(image)) else image


def _glibc_of(image: str) -> tuple[int, int] | None:
    version = re.fullmatch(r"manylinux_2_(\d+)", image.replace("2014", "_2_17"))
    try:
        return parse_glibc(f"2.{version[1]}") if version else None
    except ValueError:
        return None


def _refusals(
    options: Options, frontend: tuple[str, ...], engine: tuple[str, ...], image: str
) -> Iterator[tuple[str, str]]:
    """Yields each key that could change this wheel and cannot be honoured, with the reason."""
    for key in set(options.keys()) - {*HONOURED, *WITHOUT_EFFECT}:
        if not IMAGE_KEY.fullmatch(key):
            yield key, "lce-build does not know it. Correct it, or check that no wheel needs it."
    if image and image != "musllinux_1_2" and not _glibc_of(image):
        reason = "there is no container here. Set `glibc`, and name what it holds in `libraries`."
        yield _image_key(options), reason
    if options.system == "linux" and re.search("create[-_]args", " ".join(engine)):
        yield "container-engine", "there is no container here. Check that no wheel needs it."
    names = ("default", "pip", "build", "build[uv]", "uv")
    words = {word.strip("'\"") for word in frontend}
    if unknown := [word for word in words - {*names} if not _HARMLESS_ARGUMENTS.fullmatch(word)]:
        reason = f"the backend is called directly, so {min(unknown).partition('=')[0]} has no use."
        yield "build-frontend", f"{reason} Say that in `config_settings` or `environment`."
    assigned = set(re.findall(r"(?<!\S)(\w+)=", options.get("environment") or ""))
    for name in sorted(assigned) if words & {"uv", "build[uv]"} else ():
        if name.startswith("UV_") and f"PIP_{name[3:]}" not in assigned:
            reason = f"pip installs the requirements here, and ignores {name}."
            yield "build-frontend", f"{reason} Set pip's variable for it in `environment`."
