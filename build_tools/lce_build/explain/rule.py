"""What it takes to recognise one failure."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from lce_build.explain.explanation import Kind


class Weight(IntEnum):
    """How close to the root cause a line is. The heaviest decides, and the first among equals."""

    SUMMARY = 1
    """Says only that something failed."""
    HINT = 2
    """Often harmless, or the echo of a failure that was reported elsewhere."""
    ERROR = 3
    """Fails a build, but may follow from any of the heavier ones."""
    DAMAGE = 4
    KILL = 5
    CAUSE = 6
    """Names what the machine lacks."""


@dataclass(frozen=True)
class Rule:
    kind: Kind
    weight: Weight
    clues: tuple[str, ...]
    """Every matching line holds one, in any case. Each new clue costs a pass over the log."""
    wordings: tuple[str, ...]
    """Regular expressions with bounded repeats. Their named groups fill in the two texts."""
    cause: str
    remedy: str

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(self.wordings))

    def match(self, line: str, lowered: str) -> re.Match[str] | None:
        return self._pattern.search(line) if any(c in lowered for c in self.clues) else None
