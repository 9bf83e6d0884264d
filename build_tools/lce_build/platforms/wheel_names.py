"""Matches wheels to Pythons and platforms, named as in cibuildwheel: cp312-win_amd64."""

import re

from packaging.tags import Tag, compatible_tags, cpython_tags, generic_tags
from packaging.utils import parse_wheel_filename

_SYSTEM_VERSION = re.compile(r"^([a-z]+)(?:\d+|(?:_\d+)+)(?=_[a-z])")
_PYPY_RELEASE = re.compile(r"_pp\d+$")


def covers(wheel: str, identifier: str) -> bool:
    """Tells whether `wheel` serves the Python and platform of `identifier`.

    A pure wheel covers only `any`, or a project's fallback would hide every missing wheel.
    """
    if identifier == "any":
        return any(tag.platform == "any" for tag in parse_wheel_filename(wheel)[3])
    universal = re.sub(r"macosx_(arm64|x86_64)$", "macosx_universal2", identifier)
    return is_made_for(wheel, identifier) or is_made_for(wheel, universal)


def is_made_for(wheel: str, identifier: str) -> bool:
    """Tells whether building `identifier` could give `wheel`. universal2 is a platform apart."""
    python, _, platform = identifier.partition("-")
    accepted = {(tag.interpreter, tag.abi) for tag in _tags_accepted_by(python)}
    return any(
        (tag.interpreter, _PYPY_RELEASE.sub("", tag.abi)) in accepted
        and platform == _SYSTEM_VERSION.sub(r"\1", tag.platform)
        for tag in parse_wheel_filename(wheel)[3]
    )


def _tags_accepted_by(python: str) -> list[Tag]:
    interpreter, anywhere = python.removesuffix("t"), ["any"]
    version = (3, int(interpreter[3:]))
    if python.startswith("pp"):
        own = generic_tags(interpreter, [f"pypy{interpreter[2:]}"], anywhere)
    else:
        own = cpython_tags(version, [python if version >= (3, 8) else f"{python}m"], anywhere)
    return [*own, *compatible_tags(version, interpreter, anywhere)]
