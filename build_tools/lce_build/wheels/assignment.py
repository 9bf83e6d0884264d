"""Decides which builder makes each of a project's wheels, and names those that none can."""

from dataclasses import dataclass, field

from lce_build.config.artifact import BACKEND, CIBUILDWHEEL
from lce_build.config.plan import Plan
from lce_build.config.tool_lock import Lock, lock_with_defaults
from lce_build.config.wheel_builds import WheelBuild, planned_builds, required_python
from lce_build.platforms.pythons import PYTHONS, RUNNABLE_PYTHONS
from lce_build.platforms.table import BUILDABLE
from lce_build.sources.snapshot import has_native_code
from lce_build.system.errors import UsageError
from lce_build.toolchains.pythons import has_headers
from lce_build.wheels import cibuildwheel


@dataclass
class Assignment:
    backend: list[WheelBuild] = field(default_factory=list)
    cibuildwheel: list[WheelBuild] = field(default_factory=list)
    bazel: list[WheelBuild] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason, by identifier."""


def assign(plan: Plan) -> Assignment:
    """Shares out the wheels that the project's settings select.

    Unless release.yaml chooses, cibuildwheel gets a native project's wheels for Windows and macOS,
    and those others that we have no Python for and a runner can build.
    """
    assignment = Assignment()
    if not (builds := [build for build in planned_builds(plan) if build.is_selected]):
        return assignment
    lock = lock_with_defaults(plan.root)
    if plan.bazel:
        return _to_bazel(builds, lock, is_abi3=plan.bazel.abi3)
    is_open = any(target.name not in plan.wheel_builders for target in plan.targets)
    is_native = is_open and has_native_code(plan.root)
    for build in builds:
        target = build.platform
        needs_its_system = target.name not in BUILDABLE or (is_native and target.system != "linux")
        chosen = plan.wheel_builders.get(target.name, CIBUILDWHEEL if needs_its_system else None)
        refusal, is_known = cibuildwheel.refusal(plan, target), cibuildwheel.can_build(build)
        if chosen == CIBUILDWHEEL and refusal:
            raise UsageError(
                f"cibuildwheel builds the wheels for {target.name}, and {refusal}. Remove that, "
                f"or cross-compile with `wheels.builder: {{{target.name}: {BACKEND}}}`."
            )
        if chosen == CIBUILDWHEEL and not is_known:
            assignment.left_out[build.identifier] = "cibuildwheel has no such Python"
        elif chosen == CIBUILDWHEEL:
            assignment.cibuildwheel.append(build)
        elif _can_cross_compile(build, lock):
            assignment.backend.append(build)
        elif not is_known:
            assignment.left_out[build.identifier] = "no builder has such a Python"
        elif not chosen and is_native and target.runner and not refusal:
            assignment.cibuildwheel.append(build)
        else:
            but = f", and {refusal}" if refusal else ""
            assignment.left_out[build.identifier] = f"only cibuildwheel has such a Python{but}"
    return assignment


def _to_bazel(builds: list[WheelBuild], lock: Lock, *, is_abi3: bool) -> Assignment:
    """A target's oldest abi3 wheel serves all of its Pythons but the free-threaded."""
    assignment = Assignment()
    for build in builds:
        has_one = any(build.platform == earlier.platform for earlier in assignment.bazel)
        if is_abi3 and has_one and not (build.python.is_free_threaded or build.python.is_pypy):
            continue
        if _can_cross_compile(build, lock):
            assignment.bazel.append(build)
        else:
            assignment.left_out[build.identifier] = "Bazel is given no such Python"
    return assignment


def _can_cross_compile(build: WheelBuild, lock: Lock) -> bool:
    is_known = build.platform.name in BUILDABLE and build.python.name in PYTHONS
    return is_known and has_headers(lock, build.python, build.platform)


def describe_left_out(left_out: dict[str, str]) -> list[str]:
    """Returns a line for each reason, with the identifiers that it applies to."""
    return [
        ", ".join(name for name in left_out if left_out[name] == reason) + f": {reason}"
        for reason in dict.fromkeys(left_out.values())
    ]


def older_pythons(plan: Plan) -> dict[str, str]:
    """Names the Pythons that the project says it supports, and that the default ones leave out."""
    if not plan.wheels or (plan.bazel and not plan.bazel.extensions) or plan.wheels.python:
        return {}
    required = required_python(plan.root)
    older = (python for name, python in RUNNABLE_PYTHONS.items() if name not in PYTHONS)
    reason = "the project supports it, but the default Pythons start at 3.10"
    return {f"{python.abi}-*": reason for python in older if required and python.meets(required)}


def omissions(plan: Plan) -> list[str]:
    """Describes each wheel that the project could have, and that its release will lack."""
    return describe_left_out({**older_pythons(plan), **assign(plan).left_out})
