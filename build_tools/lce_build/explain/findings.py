"""Judges one line at a time against the rules."""

from collections.abc import Iterable
from dataclasses import dataclass

from lce_build.explain.build_rules import BUILD_RULES, SOURCE_ERROR
from lce_build.explain.environment_rules import ENVIRONMENT_RULES
from lce_build.explain.lines import is_from_feature_probe, is_worded_by_source, report_in
from lce_build.explain.resource_rules import RESOURCE_RULES
from lce_build.explain.rule import Rule, Weight
from lce_build.explain.scanning import Candidate

RULES = (*RESOURCE_RULES, *ENVIRONMENT_RULES, *BUILD_RULES)
"""The first that matches a line wins it, so the specific come before the general."""


@dataclass(frozen=True)
class Finding:
    rule: Rule
    weight: Weight
    line: str
    line_number: int
    details: dict[str, str]


def clues_of(rules: Iterable[Rule]) -> set[bytes]:
    return {clue.encode() for rule in rules for clue in rule.clues}


def finding_in(candidate: Candidate) -> Finding | None:
    line = report_in(candidate)
    if line is None:
        return None
    lowered = line.lower()
    for rule in (SOURCE_ERROR,) if is_worded_by_source(line) else RULES:
        if match := rule.match(line, lowered):
            # A probe is meant to fail, but not because the machine did.
            if rule.weight <= Weight.ERROR and is_from_feature_probe(candidate):
                return None
            return Finding(rule, rule.weight, line, candidate.number, match.groupdict(""))
    return None
