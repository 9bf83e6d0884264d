"""Reads and writes the Markdown of GitHub's pages."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference

from lce_build.publish.manifest_file import Entry

_LONGEST_TEXT = 150
_MOST_ROWS = 100


class Heading(NamedTuple):
    start: int
    end: int
    """The number of the line after it."""
    level: int
    title: str


def headings_of(text: str) -> list[Heading]:
    return [
        Heading(token.map[0], token.map[1], int(token.tag[1]), following.content)
        for token, following in pairwise(MarkdownIt().parse(text))
        if token.type == "heading_open" and token.level == 0 and token.map
    ]


def with_definitions(part: str, document: str) -> str:
    """Returns `part` of `document`, with just those link definitions that it uses."""
    definitions, own = _definitions(document), _definitions(part)
    hidden = {number for definition in own.values() for number in range(*definition["map"])}
    text = "\n".join(line for number, line in enumerate(part.split("\n")) if number not in hidden)
    if not re.sub(r"(?s)<!--.*?-->|<a [^>]*></a>|^#.*?$|-{3,}", "", text, flags=re.M).strip():
        return ""  # An unfilled template.
    labels = dict.fromkeys(re.findall(r"\[([^][]+)\]", text))
    used = (
        f"[{label}]: <{found['href']}>"
        for label in labels
        if (found := definitions.get(normalizeReference(label)))
    )
    return "\n".join([text.strip("\n"), "", *used]).rstrip()


def _definitions(text: str) -> dict[str, Any]:
    found: dict[str, dict[str, Any]] = {}
    MarkdownIt().parse(text, found)
    return found.get("references", {})


def whole_blocks(text: str, length: int) -> str:
    """Returns the start of `text`, cut where no code block or comment is left open."""
    start = text[:length]
    blocks = [token.map for token in MarkdownIt().parse(start) if token.map and token.level <= 1]
    return "\n".join(start.split("\n")[: blocks[-1][0] if blocks else 0]).rstrip()


def plain(text: str) -> str:
    """Escapes and shortens `text`, so that it starts no markup and notifies no @name."""
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()
    if len(text) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]}…"
    escaped = re.sub(r"[\\`*_\[\]<>&|~$]|^[#+-]", r"\\\g<0>", text)
    return re.sub(r"(?<!\w)@", "@\N{WORD JOINER}", escaped)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *([plain(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def file_table(files: Sequence[Entry]) -> str:
    rows = (
        (file.name, file.target or "", f"{file.size:,}", _verification(file), file.sha256)
        for file in files[:_MOST_ROWS]
    )
    rest = f"\n\nmanifest.json lists all {len(files)} files." if files[_MOST_ROWS:] else ""
    return table(["File", "Target", "Bytes", "Verified", "SHA-256"], rows) + rest


def _verification(file: Entry) -> str:
    return ", ".join(f"{each.method} on {each.host}" for each in file.verification) or "no"
