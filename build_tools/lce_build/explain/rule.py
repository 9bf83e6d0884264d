"""The type of a rule, which recognises one kind of failure in a log."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from lce_build.explain.explanation import Alternative, Kind
from lce_build.explain.reports import Report


class Weight(IntEnum):
    """How close to the root cause a line is. The heaviest decides, and the first among equals."""

    SUMMARY = 1
    """A line that says only that something failed."""
    REMARK = 2
    """A line not marked as an error. It counts only just before a tool gives up."""
    UNRECOGNISED = 3
    """An error in a tool's own words, which no other rule knows."""
    HINT = 4
    """A line that is often harmless, or echoes a failure reported elsewhere."""
    SUSPECT = 5
    """The failure of a command that scripts often retry or do without."""
    ERROR = 6
    """An error that fails a build, but may follow from any of the heavier ones."""
    DAMAGE = 7
    KILL = 8
    CAUSE = 9
    """A line that names what the machine lacks."""


@dataclass(frozen=True)
class Rule:
    kind: Kind
    weight: Weight
    clues: tuple[str, ...]
    """Substrings for a quick search. Every matching line holds one, and few harmless lines do."""
    wordings: tuple[str, ...]
    """Regular expressions with bounded repeats, whose named groups fill `cause` and `remedy`."""
    cause: str
    remedy: str
    alternatives: tuple[Alternative, ...] = ()
    context: tuple[str, ...] = ()
    """Regular expressions that must each be found in the line or the lines near it."""

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(self.wordings))

    def is_worded_as(self, line: str) -> bool:
        return self._pattern.search(line) is not None

    def match(self, report: Report) -> re.Match[str] | None:
        match = next(filter(None, map(self._pattern.search, report.readings)), None)
        if match and not all(re.search(pattern, report.context) for pattern in self.context):
            return None
        return match
