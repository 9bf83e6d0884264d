"""Fills in cibuildwheel's placeholders, such as {project}. `#{project}` stands for that text."""

import os
import re
import shlex
import subprocess

_PLACEHOLDER = r"(?P<escape>#?)\{(?P<name>\w+)\}"


def with_values(text: str, **values: object) -> str:
    return re.sub(_PLACEHOLDER, lambda match: _value_of(match, values), text)


def in_command(command: str, **values: object) -> str:
    """Fills in a command for this system's shell, and quotes each value as its place needs."""
    quote = ""

    def fill(match: re.Match[str]) -> str:
        nonlocal quote
        if not match["name"]:
            quote = {"": match[0], match[0]: ""}.get(quote, quote) if len(match[0]) == 1 else quote
            return match[0]
        text = _value_of(match, values)
        if match["escape"] or match["name"] not in values:
            return text
        if os.name == "nt":
            return text if quote else subprocess.list2cmdline([text])
        return text if shlex.quote(text) == text else f"{quote}{shlex.quote(text)}{quote}"

    quotes = '"' if os.name == "nt" else r"""\\['"\\]|['"]"""
    return re.sub(f"{_PLACEHOLDER}|{quotes}", fill, command)


def _value_of(match: re.Match[str], values: dict[str, object]) -> str:
    if match["name"] not in values:
        return match[0]
    return match[0][1:] if match["escape"] else str(values[match["name"]])
