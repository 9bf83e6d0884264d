"""Tells what a tool reported from what CI wrapped around it, and from what it merely quoted."""

import re

from lce_build.explain.scanning import Candidate

_DATE_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_WRAPPERS = (
    rf"[^\t]{{1,200}}\t[^\t]{{1,200}}\t\ufeff?(?={_DATE_TIME})",  # gh run view --log
    rf"{_DATE_TIME}(?: \d\d[OE]\+?)? ?",  # GitHub, and GitLab with its stream number
    rf"\[{_DATE_TIME}\] ?",  # Jenkins
    r"\[?\d\d:\d\d:\d\d(?:\.\d{1,9})?\]? ",
    r"#\d{1,4} \d{1,6}\.\d{1,3} ",  # docker build
    r" {0,8}\d{1,4}(?::\d{1,4})?>",  # MSBuild
    r"##\[error\]|::error(?: [^:]{0,300})?::|\[build\] |\ufeff",
)
_WRAPPING = re.compile(f"(?:{'|'.join(_WRAPPERS)}){{0,4}}")

_NOT_A_FAILURE = re.compile(
    "|".join(
        (
            r"lce-build: (?:retrying|requeued) ",
            r"(?:\d{1,7} {1,8})?\|",  # Quoted source
            r"\"|'(?![^']{1,200}' is not)",  # A string, unless cmd.exe is naming a program
            r"#(?!\[)|// |/\*|>>? |\d{1,7}:? {2,8}\S|assert |raise ",  # Source in a listing
            r"\+{1,9} |\$ |##\[|\[command\]|::warning|Run |echo |printf |grep ",  # Echoed commands
            r"\[ {0,4}[\d,]{1,9}(?:%| ?/ ?[\d,]{1,9})\]|-- |checking |INFO: |DEBUG: ",  # Progress
            r"\[ {0,8}(?:RUN|OK|PASSED|SKIPPED) {0,8}\]|ok \d|PASS(?:ED)?\b|XFAIL|Start {1,4}\d",
            r"CMake (?:Deprecation )?Warning|HEAD is now at ",
        )
    )
)
_HARMLESS_ENDING = re.compile(r" (?:PASSED|XFAIL|SKIPPED|Passed)\b| \.\.\. ok$|\(ignored\)$")
_SEVERITY = re.compile(
    r"(?i)(?:^|[ :\]])(?:(error)|[a-z]{0,20}warning|note|remark)(?: \w{1,9})? ?:"
)
_CARET = re.compile(r"[~ \t]*\^[~^ ]*")
_PROBE = re.compile(r"cmTC_|CMakeTmp|CMakeScratch|TryCompile-|conftest\.(?:c|o)|meson-private")
_SOURCE_ERROR = re.compile(
    r"(?:[^\s:\d]:\d{1,7}(?::\d{1,5})?|\(\d{1,7}(?:,\d{1,5})?\) ?): (?:fatal )?error\b"
)
_AUTHORED = re.compile(r"#\s{0,4}error|C1189|static.assert|: error: ")


def unwrapped(line: str) -> str:
    return _WRAPPING.sub("", line, count=1).strip()


def report_in(candidate: Candidate) -> str | None:
    """The tool's own words, or None if the line cannot be the report of a failure."""
    line = unwrapped(candidate.text)
    if _NOT_A_FAILURE.match(line) or _HARMLESS_ENDING.search(line):
        return None
    severity = _SEVERITY.search(line)
    if severity and not severity[1] and "did NOT match" not in line:  # sha256sum fails so.
        return None
    # Older compilers quote source with no gutter, and only the caret below gives it away.
    if _CARET.fullmatch(unwrapped(candidate.below)) and not is_source_error(line):
        return None
    return line


def is_source_error(line: str) -> bool:
    return _SOURCE_ERROR.search(line) is not None


def is_worded_by_source(line: str) -> bool:
    """Whether the source may have supplied the words, as in #error or a quoted identifier."""
    return is_source_error(line) and bool(_AUTHORED.search(line)) and "in backend" not in line


def is_from_feature_probe(candidate: Candidate) -> bool:
    if _PROBE.search(candidate.text):
        return True
    # A linker names the probe only on the lines around its error.
    around = candidate.above + candidate.below
    return not is_source_error(candidate.text) and _PROBE.search(around) is not None
