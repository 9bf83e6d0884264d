"""Formats text, paths and numbers for the page."""

import html

from lce_build.system.console import printable

_LONGEST_TEXT = 400


def escaped(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}…{text[-_LONGEST_TEXT // 2 :]}"
    return html.escape(printable(text))


def split_path(path: str) -> tuple[str, str]:
    """Splits any system's path into its folder, with the last separator, and its name."""
    cut = max(map(path.rstrip("/\\").rfind, "/\\")) + 1
    return path[:cut], path[cut:]


def format_duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s"
    return f"{minutes // 60} h {minutes % 60} min"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
