"""Puts together a message that a tool spread over several lines."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from lce_build.explain.scanning import Candidate
from lce_build.explain.wrappers import unwrapped

_CMAKE_ERROR = re.compile(r"CMake Error(?: at .{1,1000}| in .{1,1000})?:$")
_OTHER_HEADING = re.compile(r"(?:thread 'main'.{0,12} panicked at \S{1,400}|[\w.]{1,80}Error):$")
_LABEL = re.compile(r"^(?:[\w.]{0,80}(?:Error|Exception)|error|ERROR|fatal): {1,4}")
_CMAKE_WARNING = re.compile(r"\s*CMake (?:Deprecation )?Warning")
_CONTINUED = re.compile(r"ERROR {2}|(?:configure: )?[Ee]rror: .{0,400}:$")  # The first is twine's.


@dataclass(frozen=True)
class Report:
    source: Candidate
    line: str
    line_number: int
    heading: str = ""
    """What marked the line as an error, if its own words may not."""
    continuation: str = ""

    @cached_property
    def readings(self) -> tuple[str, ...]:
        """The message in three forms: without a label such as `Error:`, as is, with its heading."""
        message = f"{self.line} {self.continuation}".rstrip()
        readings = (_LABEL.sub("", message), message, f"{self.heading} {message}".lstrip())
        return tuple(dict.fromkeys(readings))

    @cached_property
    def context(self) -> str:
        lines = (*self.source.above, self.source.text, *self.source.below)
        return "\n".join(unwrapped(line).strip() for line in lines)


def report_at(candidate: Candidate) -> Report:
    indented = unwrapped(candidate.text)
    line, number = indented.strip(), candidate.number
    if (of_cmake := _CMAKE_ERROR.match(line)) or _OTHER_HEADING.match(line):
        for distance, below in enumerate(candidate.below[:3], start=1):
            if first := unwrapped(below).strip():
                rest = _paragraph(candidate.below[distance:], under=indented)
                heading = "CMake Error:" if of_cmake else "error:"
                return Report(candidate, first, number + distance, heading, rest)
    rest = _paragraph(candidate.below, under=indented) if _CONTINUED.match(line) else ""
    return Report(candidate, line, number, "error:" if is_annotated(candidate) else "", rest)


def is_annotated(candidate: Candidate) -> bool:
    """Whether the CI service marked the line as an error."""
    return "##[error]" in candidate.text


def is_in_cmake_warning(candidate: Candidate) -> bool:
    depth = _depth(unwrapped(candidate.text))
    above = (unwrapped(line) for line in reversed(candidate.above))
    heading = next((line for line in above if line and _depth(line) < depth), "")
    return _CMAKE_WARNING.match(heading) is not None


def _paragraph(lines: list[str], under: str) -> str:
    within = takewhile(lambda line: _depth(line) > _depth(under), map(unwrapped, lines))
    return " ".join(line.strip() for line in within)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
