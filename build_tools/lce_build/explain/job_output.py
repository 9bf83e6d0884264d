"""Tells the governor whether a failed job ran out of memory, and so should be retried alone."""

from lce_build.explain.findings import clues_of, finding_in
from lce_build.explain.rule import Weight
from lce_build.explain.rules.memory import MEMORY_RULES
from lce_build.explain.rules.sources import SOURCE_ERROR
from lce_build.explain.scanning import candidates

_CLUES = clues_of([*MEMORY_RULES, SOURCE_ERROR])


def ran_out_of_memory(output: bytes) -> bool:
    """Whether one compile or link was killed from outside, or could not allocate.

    False if it also reported an error in the source, which no retry can mend.
    """
    starved = False
    for candidate in candidates([output], lambda: _CLUES):
        if finding := finding_in(candidate):
            if finding.rule in MEMORY_RULES:
                starved = True
            elif finding.weight is Weight.ERROR and SOURCE_ERROR.is_worded_as(finding.line):
                return False
    return starved
