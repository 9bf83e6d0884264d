"""Shares a release's artifacts out among the jobs of the workflow."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from lce_build.builders import artifacts_of
from lce_build.config.artifact import CIBUILDWHEEL, KINDS, Artifact, Kind
from lce_build.config.plan import Chain, Plan
from lce_build.system.errors import UsageError

_NAMES = {kind: name for name, kind in KINDS.items()}
_SYSTEMS = {"ubuntu": "linux", "windows": "windows", "macos": "macos"}
"""By the first word of the labels of GitHub's runners."""


def chain_key(index: int) -> str:
    """Returns the key under which the matrix has a chain of stages."""
    return f"staged_{index + 1}" if index else "staged"


def job_matrix(plan: Plan) -> dict[str, Any]:
    """Returns the jobs that build each target's files, and those that verify them on its runner."""
    workflow = plan.workflow
    # The job that assembles the release makes the sdists.
    artifacts = [artifact for artifact in artifacts_of(plan) if artifact.targets]
    chains = {chain: _work_of(chain, artifacts) for chain in workflow.chains}
    unstaged = [each for each in artifacts if not any(each in work for work in chains.values())]
    native = [artifact for artifact in unstaged if _is_native(artifact)]
    musl = [each for each in artifacts if each.kind is Kind.WHEEL and each.target.is_musl]
    musl = musl if workflow.runs_musl else []
    # What cibuildwheel built has been verified on that runner already.
    again = [
        artifact
        for artifact in artifacts
        if (verifier := workflow.verifiers.get(artifact.target.name))
        and artifact not in musl
        and not (_is_native(artifact) and verifier == runner_of(artifact, plan))
    ]
    return {
        "build": [
            {**job, "runner": workflow.builder}
            for job in _jobs(artifact for artifact in unstaged if artifact not in native)
        ],
        "cibuildwheel": [
            {"target": name, "runner": runner_of(one, plan), "emulated": not one.target.runner}
            for name, one in {artifact.target.name: artifact for artifact in native}.items()
        ],
        "verify": [
            {**job, "runner": workflow.verifiers[job["target"]]}
            for job in _jobs(again)
            if job["target"] in workflow.verifiers
        ],
        "musl": [
            {"target": target.name, "runner": workflow.verifiers.get(target.name, target.runner)}
            for target in dict.fromkeys(artifact.target for artifact in musl)
        ],
        "staged": None,
        **{
            chain_key(index): {
                **asdict(chain),
                "cibuildwheel": "only" if _is_native(work[0]) else "skip",
            }
            for index, (chain, work) in enumerate(chains.items())
        },
    }


def runner_of(wheel: Artifact, plan: Plan) -> str:
    """Returns the runner on which cibuildwheel builds a wheel. If it has none, one emulates it."""
    for chain in plan.workflow.chains:
        if chain.target == wheel.target.name and wheel in _work_of(chain, artifacts_of(plan)):
            return chain.runner
    return wheel.target.runner or plan.workflow.builder


def _is_native(artifact: Artifact) -> bool:
    return artifact.builder_name == CIBUILDWHEEL


def _key(artifact: Artifact) -> tuple[str, str]:
    """Returns the `--target` and `--only` that select an artifact."""
    is_of_one = artifact.targets and artifact.kind is not Kind.IMAGE
    return artifact.target.name if is_of_one else "all", _NAMES[artifact.kind]


def _jobs(artifacts: Iterable[Artifact]) -> list[dict[str, str]]:
    pairs = [*dict.fromkeys(map(_key, artifacts))]
    return [
        {"target": target, "only": ",".join(kind for own, kind in pairs if own == target)}
        for target in dict(pairs)
    ]


def _work_of(chain: Chain, artifacts: Iterable[Artifact]) -> list[Artifact]:
    """Lists what a chain builds. If builders share its wheels, cibuildwheel's keep their job."""
    listed = [artifact for artifact in artifacts if _key(artifact) == (chain.target, chain.only)]
    if not listed:
        raise UsageError(
            f"{chain.target} has no {chain.only} to build in stages. Correct `workflow.staged`."
        )
    if others := [artifact for artifact in listed if not _is_native(artifact)]:
        return others
    target = listed[0].target
    if _SYSTEMS.get(chain.runner.partition("-")[0], target.system) != target.system:
        raise UsageError(
            f"cibuildwheel cannot build for {target.name} on {chain.runner}. In `workflow.staged`, "
            f"name a runner of that system, or cross-compile with `wheels.builder: "
            f"{{{target.name}: backend}}`."
        )
    return listed
