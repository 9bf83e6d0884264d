"""Reads a wheel's platform tags as a system and a CPU, named as targets are."""

import re
from collections.abc import Sequence

from lce_build.verify.report import Rejected

_TAGS = {
    r"(many)?linux(\d+|_\d+_\d+)?_x86_64": "linux-x86_64",
    r"(many)?linux(\d+|_\d+_\d+)?_aarch64": "linux-aarch64",
    r"(many)?linux(\d+|_\d+_\d+)?_armv7l": "linux-armv7",
    r"(many)?linux(\d+|_\d+_\d+)?_i686": "linux-i686",
    r"macosx_\d+_\d+_arm64": "macos-arm64",
    r"macosx_\d+_\d+_x86_64": "macos-x86_64",
    r"win_amd64": "windows-x86_64",
    r"win_arm64": "windows-arm64",
}


def platform_of(tags: Sequence[str]) -> str:
    platforms = sorted({_platform_of(tag) for tag in tags})
    if len(platforms) > 1:
        raise Rejected(f"the tags promise {' and '.join(platforms)}. A file can serve only one.")
    return platforms[0]


def _platform_of(tag: str) -> str:
    for pattern, platform in _TAGS.items():
        if re.fullmatch(pattern, tag):
            return platform
    raise Rejected(f"cannot verify the tag '{tag}', only those of {', '.join(_TAGS.values())}")


def oldest_system(tags: Sequence[str]) -> tuple[int, int] | None:
    """The oldest glibc or macOS that the tags name, such as (13, 0)."""
    found = (re.match(r"[a-z]+_(\d+)_(\d+)_", tag) for tag in tags)
    return min(((int(match[1]), int(match[2])) for match in found if match), default=None)
