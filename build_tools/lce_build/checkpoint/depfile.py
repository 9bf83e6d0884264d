"""Reads and writes depfiles, the Makefile fragments that list what a command read."""

import re
from collections.abc import Iterable

_WORD = re.compile(r"(?:\\[ #]|[^\s])+")


def parse_depfile(text: str) -> tuple[str, list[str]]:
    """Returns the first rule's targets, as spelled there, and its prerequisites."""
    rule = re.sub(r"\\\r?\n", " ", text).lstrip().partition("\n")[0]
    # A drive's colon is not followed by a space.
    targets, prerequisites = re.split(r":(?:\s|$)", rule, maxsplit=1)
    words = _WORD.findall(prerequisites)
    return targets, [re.sub(r"\\([ #:])", r"\1", word).replace("$$", "$") for word in words]


def format_depfile(targets: str, prerequisites: Iterable[str]) -> str:
    escaped = (re.sub(r"([ #])", r"\\\1", name).replace("$", "$$") for name in prerequisites)
    return " \\\n  ".join([f"{targets}:", *escaped]) + "\n"
