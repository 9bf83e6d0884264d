"""Picks the artifacts that `--target`, `--only` and `--cibuildwheel` ask for."""

import shutil
from collections.abc import Sequence

from lce_build.builders import artifacts_of
from lce_build.config.artifact import CIBUILDWHEEL, KINDS, Artifact
from lce_build.config.plan import Plan
from lce_build.platforms.host import host_name
from lce_build.platforms.table import Platform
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


def split_by_machine(
    artifacts: Sequence[Artifact], cibuildwheel: str | None
) -> tuple[list[Artifact], list[Artifact]]:
    """Returns the artifacts to build here, and the wheels that cibuildwheel must build elsewhere.

    `cibuildwheel` is "only", "skip" or None. With "only", any machine of the target's system tries.
    """
    native = [artifact for artifact in artifacts if artifact.builder_name == CIBUILDWHEEL]
    if cibuildwheel == "skip":
        return [artifact for artifact in artifacts if artifact not in native], []
    foreign = [
        each for each in native if not _is_here(each.target, is_asked_for=bool(cibuildwheel))
    ]
    return [
        each for each in (native if cibuildwheel else artifacts) if each not in foreign
    ], foreign


def _is_here(target: Platform, *, is_asked_for: bool) -> bool:
    system, _, cpu = host_name().removeprefix("musl").partition("-")
    # The compilers of Windows and macOS serve each of their CPUs.
    if is_asked_for or system != "linux":
        return target.system == system
    return target.code == f"{system}-{cpu}" and bool(shutil.which("docker"))
