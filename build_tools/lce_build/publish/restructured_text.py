"""Turns the reStructuredText that changelogs use into Markdown.

Docutils writes no Markdown, and rejects the Sphinx roles that changelogs are full of.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from lce_build.publish.markdown import Heading

_ADORNMENT = re.compile(r"""([-=~^"'`#*+_.:])\1{2,}\s*""")
_DIRECTIVE = re.compile(r"\s*\.\.(?:\s+([\w:-]+)::(.*)|\s.*|)")
_BULLET = re.compile(r"\s*(?:(?:[-*+]|\d+\.)\s+)?")
_TARGET = re.compile(r"^\s*\.\. _`?([^:`\n]+)`?:\s+(\w+://\S+)", re.MULTILINE)
_INLINE = re.compile(
    r"``(?P<code>.+?)``(?!`)"
    r"|(?::(?P<role>[\w:.-]+):)?`(?P<text>[^`]+?)(?:\s*<(?P<target>[^<>`]+)>)?`(?P<link>__?)?"
    r"|(?P<address><?\w+://\S+)"
    r"|\b(?P<word>[^\W_][\w.-]*)_\b"
    r"|(?P<special>[<$~]|\b_+|_+\b)",
    re.DOTALL,
)
_CODE = ("code", "code-block", "sourcecode")
_ADMONITIONS = ("note", "warning", "important", "attention", "caution", "danger", "tip", "seealso")
_ISSUE_ROLES = ("issue", "pr", "pull", "gh", "ghissue", "ghpull", "bug")


def headings_of(lines: Sequence[str]) -> list[Heading]:
    """Finds the headings. A style of underline gets its level from where it first appears."""
    headings: list[Heading] = []
    styles: list[tuple[str, bool]] = []
    for number, (title, below) in enumerate(pairwise(lines)):
        if not title.strip() or _ADORNMENT.fullmatch(title) or not _ADORNMENT.fullmatch(below):
            continue
        is_free = number > (headings[-1].end if headings else 0)
        has_overline = is_free and lines[number - 1].rstrip() == below.rstrip()
        if has_overline or not title[0].isspace():
            if (style := (below[0], has_overline)) not in styles:
                styles.append(style)
            level = styles.index(style) + 1
            headings.append(Heading(number - has_overline, number + 2, level, title.strip()))
    return headings


def as_markdown(lines: Sequence[str], document: str) -> str:
    """Converts `lines`, a part of `document`, which may hold the addresses of their links."""
    targets = {name.lower(): address for name, address in _TARGET.findall(document)}
    text = textwrap.dedent("\n".join(lines).expandtabs()).split("\n")
    for heading in reversed(headings_of(text)):
        title = f"{'#' * min(heading.level + 2, 6)} {heading.title}"
        text[heading.start : heading.end] = ["", title, ""]
    markdown = re.sub(r"\n{3,}", "\n\n", "\n".join(_blocks(text, targets))).strip()
    return re.sub(r"(^|\n\n)-{4,}$", "", markdown)  # The rule that comes before the next version.


def _blocks(lines: list[str], targets: Mapping[str, str]) -> Iterator[str]:
    prose: list[str] = []

    def finished() -> str:
        text = _INLINE.sub(lambda found: _inline(found, targets), "\n".join(prose))
        prose.clear()
        return text

    number = 0
    while number < len(lines):
        line, number = lines[number].rstrip(), number + 1
        directive = _DIRECTIVE.fullmatch(line)
        if not directive and not line.endswith("::"):
            prose.append(line)
            if not line:
                yield finished()
            continue
        margin = " " * (len(line) - len(_BULLET.sub("", line, count=1)))
        body = _indented(lines[number:], margin)
        number += len(body)
        name, argument = (directive[1], (directive[2] or "").strip()) if directive else ("code", "")
        if not directive:
            prose.append(re.sub(r"(^|\s+)::$|(?<=:):$", "", line))
        if prose:
            yield finished()
        content = textwrap.dedent("\n".join(body))
        if name in _CODE and content.strip():
            code = re.sub(r"\A(:[\w-]+:.*\n)+", "", content).strip("\n")
            yield textwrap.indent(f"```{argument}\n{code}\n```\n", margin)
        elif name in _ADMONITIONS or (name and name.startswith(("version", "deprecated"))):
            words = [f"**{name.capitalize()}:** {argument}", *content.split("\n")]
            yield textwrap.indent("\n".join(_blocks(words, targets)), margin)
        else:  # A comment, a link's target, or what only Sphinx can show.
            yield ""
    yield finished()


def _indented(lines: Sequence[str], margin: str) -> Sequence[str]:
    ends = (n for n, line in enumerate(lines) if line.strip() and not line.startswith(f"{margin} "))
    return lines[: next(ends, len(lines))]


def _inline(found: re.Match[str], targets: Mapping[str, str]) -> str:
    if found["code"] or found["address"]:
        return found[0]
    if found["special"]:
        return "".join(f"\\{character}" for character in found[0])
    if word := found["word"]:
        return f"[{word}]({targets[word.lower()]})" if word.lower() in targets else found[0]
    text, target, role = " ".join(found["text"].split()), found["target"], found["role"]
    if found["link"]:
        address = "".join((target or "").split())
        address = targets.get((address.removesuffix("_") or text).lower(), address)
        return f"[{text}]({address})" if "://" in address else text
    if role in _ISSUE_ROLES:
        return re.sub(r"(?<![\w#])\d+", r"#\g<0>", target or text)
    if role in ("user", "ghuser"):
        return f"@{target or text}"
    if role in ("pep", "rfc"):
        return f"{role.upper()} {target or text}"
    if role in ("ref", "doc", "term"):
        return text
    return f"`{text.rpartition('.')[2].lstrip('~') if text.startswith('~') else text.lstrip('!')}`"
