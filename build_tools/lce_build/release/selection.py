"""Picks the artifacts that `--target` and `--only` ask for."""

from collections.abc import Sequence

from lce_build.builders import artifacts_of
from lce_build.config.artifact import KINDS, Artifact
from lce_build.config.plan import Plan
from lce_build.system.errors import UsageError


def select(plan: Plan, target_names: Sequence[str], only: Sequence[str]) -> list[Artifact]:
    """Returns the artifacts of the named targets and kinds. An empty list selects all.

    An artifact of several targets needs all of them to be selected, and one of no target needs
    all of the plan's.
    """
    names = () if "all" in target_names else target_names
    targets = {*map(plan.target, names)} or {*plan.targets}
    chosen = [
        artifact
        for artifact in artifacts_of(plan)
        if targets >= {*(artifact.targets or plan.targets)}
        and (not only or artifact.kind in map(KINDS.get, only))
    ]
    if not chosen and (only or names):
        raise UsageError(
            f"release.yaml has no {' or '.join(only) or 'files'} for "
            f"{', '.join(names) or 'any target'}. `lce-build plan` lists what it has."
        )
    return chosen
