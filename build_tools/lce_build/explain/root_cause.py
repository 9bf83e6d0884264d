"""Chooses, among the failures in one log, the one that the others follow from."""

from collections.abc import Iterable
from dataclasses import replace

from lce_build.explain.explanation import Kind
from lce_build.explain.findings import RULES, Finding, clues_of, finding_in
from lce_build.explain.rule import Weight
from lce_build.explain.scanning import candidates


def root_cause(chunks: Iterable[bytes]) -> Finding | None:
    best: Finding | None = None

    def clues_of_heavier_rules() -> set[bytes]:
        return clues_of(rule for rule in RULES if best is None or rule.weight > best.weight)

    for candidate in candidates(chunks, clues_of_heavier_rules):
        finding = finding_in(candidate)
        if finding is None or (best and finding.weight <= best.weight):
            continue
        best = replace(best, weight=finding.weight) if best and _led_to(best, finding) else finding
        if best.weight is Weight.CAUSE:
            break
    return best


def _led_to(earlier: Finding, later: Finding) -> bool:
    """Whether a lighter finding accounts for a heavier one that follows it."""
    if earlier.rule.kind is Kind.TIMEOUT and earlier.rule.weight is Weight.ERROR:
        return later.rule.kind is Kind.TRUNCATED_OBJECT or later.weight is Weight.KILL
    return earlier.rule.kind is Kind.OUT_OF_MEMORY and later.rule.kind is Kind.TRUNCATED_OBJECT
