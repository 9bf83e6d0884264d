"""Matches wheels to Pythons and platforms, named as in cibuildwheel: cp312-win_amd64."""

import re

from packaging.tags import Tag, compatible_tags, cpython_tags, generic_tags
from packaging.utils import parse_wheel_filename

_SYSTEM_VERSION = re.compile(r"^([a-z]+)(?:\d+|(?:_\d+)+)(?=_[a-z])")


def covers(wheel: str, identifier: str) -> bool:
    """Tells whether `wheel` serves the Python and platform of `identifier`.

    A pure wheel covers only `any`, or a project's fallback would hide every missing wheel.
    """
    tags = parse_wheel_filename(wheel)[3]
    if identifier == "any":
        return any(tag.platform == "any" for tag in tags)
    python, _, platform = identifier.partition("-")
    accepted = {(tag.interpreter, tag.abi) for tag in _tags_accepted_by(python)}
    return any(
        (tag.interpreter, tag.abi) in accepted and platform in _families(tag.platform)
        for tag in tags
    )


def _tags_accepted_by(python: str) -> list[Tag]:
    interpreter, anywhere = python.removesuffix("t"), ["any"]
    version = (3, int(interpreter[3:]))
    if python.startswith("pp"):
        own = generic_tags(interpreter, [f"pypy{interpreter[2:]}_pp73"], anywhere)
    else:
        own = cpython_tags(version, [python if version >= (3, 8) else f"{python}m"], anywhere)
    return [*own, *compatible_tags(version, interpreter, anywhere)]


def _families(platform_tag: str) -> set[str]:
    """Returns the platforms that a tag serves, without a version, such as manylinux_x86_64."""
    family = _SYSTEM_VERSION.sub(r"\1", platform_tag)
    halves = {"macosx_arm64", "macosx_x86_64"} if family == "macosx_universal2" else set()
    return {family, *halves}
