"""Reads a wheel's platform tags as a system and a CPU, named as targets are."""

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

from lce_build.platforms.pythons import RUNNABLE_PYTHONS, Python, python_within
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.verify.report import NotRun, Rejected

_ALIASES = {
    f"manylinux{old}": f"manylinux_2_{minor}" for old, minor in {1: 5, 2010: 12, 2014: 17}.items()
}


def platform_of(tags: Sequence[str]) -> str:
    platforms = sorted({_platform_of(tag) for tag in tags})
    if len(platforms) > 1:
        raise Rejected(f"the tags promise {' and '.join(platforms)}. A file can serve only one.")
    return platforms[0]


def _platform_of(tag: str) -> str:
    for platform in PLATFORMS.values():
        if re.fullmatch(platform.tags, tag):
            return platform.name
    raise Rejected(f"cannot verify the tag '{tag}', only those of {', '.join(PLATFORMS)}")


def platforms_in(tags: Sequence[str]) -> list[Platform]:
    """The known platforms that the tags promise."""
    thin = [tag.replace("universal2", cpu) for tag in tags for cpu in ("x86_64", "arm64")]
    return [row for row in PLATFORMS.values() if any(re.fullmatch(row.tags, tag) for tag in thin)]


def promised_macos(tags: Sequence[str]) -> dict[str, tuple[int, int]]:
    """The oldest macOS that the tags promise on each platform. Apple silicon began with 11."""
    promised = {}
    for platform in platforms_in(tags):
        oldest = oldest_system([tag for tag in tags if platform in platforms_in([tag])]) or (0, 0)
        promised[platform.name] = max(oldest, (11, 0)) if platform.cpu == "arm64" else oldest
    return promised


def python_for(
    wheel: Path,
    required: str,
    chosen: Python | None,
    runnable: Sequence[Python],
    preferred: Python | None,
) -> Python:
    """The Python to run a wheel with: the `chosen` one, or else the oldest that its ABI allows.

    A wheel that has no ABI gets the `preferred` one, if it can.
    """
    own = {(tag.interpreter, tag.abi) for tag in parse_wheel_filename(wheel.name)[3]}

    def takes(python: Python) -> bool:
        version = (3, python.minor)
        accepted = [*cpython_tags(version, [python.abi], ["any"])]
        accepted += compatible_tags(version, python.tag, ["any"])
        pairs = {(tag.interpreter, tag.abi) for tag in accepted}
        return python.meets(required) and bool(own & pairs)

    if chosen and not takes(chosen):
        raise Rejected(f"it is not for Python {chosen.name}. Leave out --python.")
    has_abi = any(abi != "none" for _, abi in own)
    usual = [] if has_abi else [preferred, python_within(required)]
    choices = [chosen] if chosen else [each for each in (*usual, *runnable) if each in runnable]
    if found := next(filter(takes, filter(None, choices)), None):
        return found
    names = ", ".join(python.name for python in runnable) or "none"
    raise NotRun(
        f"no Python here can run {', '.join(sorted(map('-'.join, own)))}, so it was only "
        f"inspected. Those for its platform are: {names}"
    )


def stable_abi_pythons(wheel: Path, required: str) -> list[Python]:
    """The Pythons that an abi3 wheel claims, oldest first, up to the newest that is known."""
    stable = (tag.interpreter for tag in parse_wheel_filename(wheel.name)[3] if tag.abi == "abi3")
    minors = [int(match[1]) for name in stable if (match := re.fullmatch(r"cp3(\d+)", name))]
    end = 1 + max(python.minor for python in RUNNABLE_PYTHONS.values())
    pythons = (Python(False, minor) for minor in range(min(minors, default=end), end))
    return [python for python in pythons if python.meets(required)]


def oldest_system(tags: Sequence[str]) -> tuple[int, int] | None:
    """The oldest glibc or macOS that the tags name, such as (13, 0)."""
    modern = (
        re.sub(r"^manylinux\d+", lambda match: _ALIASES.get(match[0], ""), tag) for tag in tags
    )
    found = (re.match(r"[a-z]+_(\d+)_(\d+)_", tag) for tag in modern)
    return min(((int(match[1]), int(match[2])) for match in found if match), default=None)


def installable_tags(platform: Platform, glibc: tuple[int, int]) -> list[str]:
    """The tags for pip's --platform, which adds those of older versions only for macOS."""
    if platform.system == "macos":
        return platform.tags_from((26, 0))
    if platform.system == "windows":
        return [platform.tag_family]
    versions = (
        [(1, 2), (1, 1)] if platform.is_musl else [(2, minor) for minor in range(glibc[1], 4, -1)]
    )
    return [tag for version in versions for tag in platform.tags_from(version)]
