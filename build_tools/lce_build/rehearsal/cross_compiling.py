"""Stands in for cibuildwheel: a rehearsal cross-compiles the wheels it can, and names the rest."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from lce_build.build.drivers.bazel_remote import LOCAL
from lce_build.build.options import BuildOptions
from lce_build.builders import artifacts_of
from lce_build.config.artifact import BACKEND
from lce_build.config.plan import Plan
from lce_build.config.wheel_builds import planned_builds
from lce_build.governor.budget import Figure
from lce_build.release.loop import Results, produce
from lce_build.release.workspace import open_workspace
from lce_build.system.console import say
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.scratch import scratch_folder
from lce_build.wheels.assignment import assign, describe_left_out


@dataclass(frozen=True)
class Substitution:
    """What becomes of the wheels that cibuildwheel would build, by their identifiers."""

    cross_compiled: list[str]
    left_out: dict[str, str]
    """Each has its reason."""

    @property
    def summary(self) -> list[str]:
        lines = [f"The rehearsal leaves out {line}." for line in describe_left_out(self.left_out)]
        if names := ", ".join(self.cross_compiled):
            return [f"The rehearsal cross-compiles {names}, in place of cibuildwheel.", *lines]
        return lines


def substitute(plan: Plan, document: dict[str, Any]) -> Substitution:
    """Changes the content of the rehearsed release.yaml, so that no job needs cibuildwheel."""
    plan = replace(plan, targets=tuple(map(plan.target, document.get("targets", ()))))
    real = assign(plan)
    if "wheels" not in document or not real.cibuildwheel:
        return Substitution([], {})
    possible = {build.identifier for build in assign(_with_backend(plan)).backend}
    trials = {
        build.platform.name: build.identifier
        for build in reversed(real.cibuildwheel)
        if build.identifier in possible
    }
    failures = _try_out(plan, {*trials.values()}) if trials else {}
    left_out = {}
    for build in real.cibuildwheel:
        if build.identifier not in possible:
            left_out[build.identifier] = "only cibuildwheel can build that"
        elif failure := failures.get(build.platform.name):
            left_out[build.identifier] = f"cross-compiling failed ({failure})"
    crossed = [build for build in real.cibuildwheel if build.identifier not in left_out]
    kept = {build.identifier: build.platform.name for build in (*real.backend, *crossed)}
    substitution = Substitution([build.identifier for build in crossed], left_out)
    if not kept:
        raise UsageError(" ".join([*substitution.summary, "Choose a target that it can build."]))

    document["wheels"]["builder"] = BACKEND
    every = [build.identifier for build in planned_builds(plan)]
    if skip := [identifier for identifier in every if identifier not in kept]:
        document["wheels"]["skip"] = skip
    publish, workflow = document.get("publish", {}), document["workflow"]
    if publish.pop("wheels_for", None):
        absent = {*left_out, *real.left_out}
        families = {"any", *(target.tag_family for target in plan.targets)}
        wanted = [name for name in plan.publish.wheels_for if name.split("-")[-1] in families]
        publish |= {"wheels_for": rest} if (rest := sorted({*wanted} - absent)) else {}
    chains = [
        {**chain, "runner": plan.workflow.builder}
        if chain["only"] == "wheels" and chain["target"].lower() in trials
        else chain
        for chain in workflow.pop("staged", [])
        if chain["only"] != "wheels" or chain["target"].lower() in kept.values()
    ]
    workflow |= {"staged": chains} if chains else {}
    return substitution


def _with_backend(plan: Plan) -> Plan:
    return replace(plan, wheel_builders={target.name: BACKEND for target in plan.targets})


def _try_out(project: Plan, identifiers: set[str]) -> dict[str, str]:
    """Builds and verifies one wheel of each target, and returns the failures by target.

    A project that needs MSVC or Apple's SDK would otherwise fail a rehearsal of a sound release.
    """
    say(f"==> Trying to cross-compile {', '.join(sorted(identifiers))}")
    results: Results = {}
    with scratch_folder() as dist, open_workspace(project.root, project.dist) as workspace:
        plan = _with_backend(replace(workspace.read_plan(), dist=dist))
        wheels = [artifact for artifact in artifacts_of(plan) if artifact.identifier in identifiers]
        memory, jobs = plan.build.memory, plan.build.jobs
        options = BuildOptions(
            memory=(memory, "release.yaml's") if memory else None,
            jobs=Figure(jobs, "from release.yaml") if jobs else None,
        )
        with suppress(BuildError):  # The results say which failed.
            produce(wheels, plan, workspace, options, LOCAL, results.update)
    return {
        wheel.target.name: result.failure.splitlines()[0].rstrip(".:") if result else "unfinished"
        for wheel in wheels
        if not (result := results.get(wheel)) or result.failure
    }
