"""Finds a version's section in the project's changelog."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from packaging.version import InvalidVersion, Version

from lce_build.config.plan import Project
from lce_build.publish import restructured_text
from lce_build.publish.markdown import Heading, headings_of, with_definitions

_FOLDERS = ("", "docs", "doc", "docs/source", "doc/source")
_NAMES = ("changelog", "changes", "news", "history", "releasenotes", "versionhistory")
_MARKDOWN = (".md", ".markdown")
_SUFFIXES = (*_MARKDOWN, ".rst", ".txt", "")
_BARE_LEVEL = 0  # Above all others, so that only the next version ends the section.
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/]\d\d?[-/]\d{4}"
_LINK_TARGET = r"(?<=\])\([^)]*\)|<[^<>]*>"
# Any other word before it, as in "Upgrading from 1.2", makes a heading a mere mention.
_LEAD = r"version|release[ds]?|notes|changes|changelog|noteworthy|what.s|new|news|in|for|v"
_VERSION = (
    r"\d+(?:[.!]\d+)*"
    r"(?:[-_. ]?(?:alpha|beta|preview|rc|dev)(?:[-_. ]?\d+)?|[-_.]?(?:a|b|c|pre|post)\.?\d*)*"
    r"(?![.+-]?[^\W_]| series)"
)


def changelog_section(root: Path, project: Project) -> str | None:
    """Returns the changelog's section for the project's version, as Markdown with no heading."""
    sections = (_section(path, project) for path in _changelogs(root))
    return next(filter(None, sections), None)


def _changelogs(root: Path) -> Iterator[Path]:
    for folder in _FOLDERS:
        files = sorted(
            path for path in (root / folder).glob("*") if path.suffix.lower() in _SUFFIXES
        )
        for name in _NAMES:
            named = (path for path in files if re.sub("[-_]", "", path.stem.lower()) == name)
            yield from filter(Path.is_file, named)


def _read(path: Path) -> str:
    content = path.read_bytes()
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    return re.sub(r"\r\n?", "\n", text)


def _section(path: Path, project: Project) -> str | None:
    text, suffix = _read(path), path.suffix.lower()
    lines = text.split("\n")
    is_markdown = suffix in _MARKDOWN or (
        suffix != ".rst" and re.search(r"^#+ .*\d\.\d", text, re.MULTILINE)
    )
    headings = headings_of(text) if is_markdown else restructured_text.headings_of(lines)
    # The first such title shows what the project calls itself here, as in "Wrappers 1.2".
    titled = (re.match(r"(?:([^\W\d]+) v?|.*?)\d+\.\d", heading.title) for heading in headings)
    first = next(filter(None, titled), None)
    names = [project.name, *([first[1]] if first and first[1] else [])]
    version_in = partial(_version_in, names=names, is_dotted="." in project.version)
    wanted = Version(project.version)
    span = _span(headings, len(lines), wanted, version_in)
    if not span:
        newest = next(
            (heading.start for heading in headings if version_in(heading.title)), len(lines)
        )
        bare = [line for line in _bare_headings(lines[:newest]) if version_in(line.title)]
        span = _span(sorted([*headings, *bare]), len(lines), wanted, version_in)
    if not span:
        return None
    if is_markdown:
        return with_definitions("\n".join(lines[span]), text)
    return restructured_text.as_markdown(lines[span], text)


def _bare_headings(lines: Sequence[str]) -> Iterator[Heading]:
    """Yields the ordinary lines that could start a version, such as `**1.2** (2020-01-02)`."""
    is_code = False
    for number, line in enumerate(lines):
        is_code ^= line.startswith("```")
        goes_on = number > 0 and re.match(r"[^\W\d]", lines[number - 1])
        if re.fullmatch(r"[*_]*[\w[].*(?<!\.)", line) and not (is_code or goes_on):
            yield Heading(number, number + 1, _BARE_LEVEL, line)


def _span(
    headings: Sequence[Heading],
    length: int,
    wanted: Version,
    version_in: Callable[[str], Version | None],
) -> slice | None:
    def ends(section: Heading, later: Heading) -> bool:
        # Some tools give a patch release a lower heading than the minor release after it.
        version = version_in(later.title)
        return later.level <= section.level or bool(version and len(version.release) > 2)

    spans = []
    for number, heading in enumerate(headings):
        if (version := version_in(heading.title)) and version == wanted:
            starts = (later.start for later in headings[number + 1 :] if ends(heading, later))
            end = next(starts, length)
            spans.append((len(version.release), slice(heading.end, end)))
    # "1.2" may head a series, in which "1.2.0" is the release.
    return max(spans, key=lambda span: span[0])[1] if spans else None


def _version_in(title: str, names: Sequence[str], is_dotted: bool) -> Version | None:
    any_name = "|".join("[-_. ]".join(map(re.escape, re.split(r"[-_.]+", name))) for name in names)
    lead = rf"(?:[\W_]|{_DATE}|{any_name}|{_LEAD}|:[a-z]+:)*"
    pattern = rf"(?i){lead}(?<![\d.])(?!{_DATE})({_VERSION})"
    found = re.match(pattern, re.sub(_LINK_TARGET, "", title))
    # A lone number is a version only where the project's are so.
    if not found or (is_dotted and "." not in found[1]):
        return None
    try:
        return Version(found[1].replace(" ", ""))
    except InvalidVersion:
        return None
