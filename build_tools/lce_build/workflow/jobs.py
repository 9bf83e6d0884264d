"""Shares a release's artifacts out among the jobs of the workflow."""

from dataclasses import asdict
from typing import Any

from lce_build.builders import artifacts_of
from lce_build.config.artifact import KINDS, Kind
from lce_build.config.plan import Plan
from lce_build.system.errors import UsageError

_NAMES = {kind: name for name, kind in KINDS.items()}


def chain_key(index: int) -> str:
    """Returns the key under which the matrix has a chain of stages."""
    return f"staged_{index + 1}" if index else "staged"


def job_matrix(plan: Plan) -> dict[str, Any]:
    """Returns the jobs that build each target's files, and those that verify them on its runner."""
    workflow = plan.workflow
    work = dict.fromkeys(
        ("all" if artifact.kind is Kind.IMAGE else artifact.target.name, _NAMES[artifact.kind])
        for artifact in artifacts_of(plan)
        if artifact.targets  # The job that assembles the release makes the sdists.
    )
    staged = {(chain.target, chain.only) for chain in workflow.chains}
    for target, only in sorted(staged - work.keys()):
        raise UsageError(f"{target} has no {only} to build in stages. Correct `workflow.staged`.")

    def jobs(pairs: list[tuple[str, str]]) -> list[dict[str, str]]:
        return [
            {"target": target, "only": ",".join(kind for own, kind in pairs if own == target)}
            for target in dict(pairs)
        ]

    unstaged = [pair for pair in work if pair not in staged]
    return {
        "build": [{**job, "runner": workflow.builder} for job in jobs(unstaged)],
        "verify": [
            {**job, "runner": workflow.verifiers[job["target"]]}
            for job in jobs([*work])
            if job["target"] in workflow.verifiers
        ],
        "staged": None,
        **{chain_key(index): asdict(chain) for index, chain in enumerate(workflow.chains)},
    }
