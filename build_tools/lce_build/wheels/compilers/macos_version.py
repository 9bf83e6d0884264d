"""Keeps the oldest macOS that a binary claims true, since its wheel's tag is taken from that."""

import os
import re
import subprocess

from lce_build.wheels.compilers.common import Invocation, refuse

VARIABLE = "MACOSX_DEPLOYMENT_TARGET"
_FIRST_FOR_ARM = "11.0"
_OLDEST_FOR_CXX = "11.0"  # libc++'s headers do not know what an older one lacks.


def with_true_version(invocation: Invocation, words: list[str]) -> list[str]:
    """Raises a link's version to what its inputs need, unless the variable forbids that."""
    inputs = [word for word in words if word.endswith((".o", ".a")) and os.path.isfile(word)]
    inputs = [path for path in inputs if not path.startswith(invocation.settings["sysroot"])]
    command = [f"{invocation.work}/bin/objdump", "--macho", "--private-headers", *inputs]
    headers = os.fsdecode(subprocess.run(command, capture_output=True).stdout)
    needs = [(_OLDEST_FOR_CXX, "C++")] if any("libc++." in word for word in words) else []
    for name, commands in re.findall(r"(?m)^(\S.*):\n((?:.*[^:\n]\n)*)", headers):
        versions = re.findall(r"(?:minos|_MIN_MACOSX\s+cmdsize \d+\s+version) ([\d.]+)", commands)
        needs += [(version, os.path.basename(name)) for version in versions]
    place = words.index("-platform_version") + 2
    version, cause = max([(words[place], ""), *needs], key=lambda need: _numbers(need[0]))
    asked = os.environ.get(VARIABLE) or version
    least = _FIRST_FOR_ARM if invocation.settings["machine"] == "arm64" else asked
    if cause and _numbers(version) > max(_numbers(asked), _numbers(least)):
        refuse(f"{VARIABLE} is {asked}, but {cause} needs macOS {version}. Raise it to that.")
    return [*words[:place], version, *words[place + 1 :]]


def _numbers(version: str) -> tuple[int, ...]:
    return (*map(int, version.split(".")), 0, 0)[:3]
