"""The Python that runs a known-answer script on this machine, apart from any wheel."""

from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import Requirement

from lce_build.config.pins import applicable
from lce_build.config.plan import Plan
from lce_build.config.tool_lock import lock_with_defaults
from lce_build.platforms.host import host_with_libc
from lce_build.platforms.pythons import PYTHONS, python_within
from lce_build.platforms.table import PLATFORMS
from lce_build.verify.machines import Invocation, this_machine
from lce_build.verify.report import NotRun, Rejected
from lce_build.verify.target_python import USUAL_GLIBC, TargetPython

SCRIPT_PYTHON = PYTHONS["3.11"]
"""The first choice for a known-answer script, as the only version that every target has."""


def pins_of(plan: Plan) -> Path | None:
    return (plan.root / file).absolute() if (file := plan.verify.requirements) else None


def script_python(
    plan: Plan, requirements: Iterable[Requirement], requires_python: str, folder: Path
) -> Invocation:
    """Makes an environment in `folder` that has only `requirements`, and starts its Python."""
    python = None if SCRIPT_PYTHON.meets(requires_python) else python_within(requires_python)
    lock, host = lock_with_defaults(plan.root), PLATFORMS[host_with_libc()]
    try:
        target = TargetPython(lock, python or SCRIPT_PYTHON, host, folder, pins_of(plan))
    except NotRun as reason:
        raise Rejected(f"{reason}, so the known-answer script cannot run here") from None
    needed = applicable(requirements, target.pip().markers)
    environment = target.environment(this_machine(), USUAL_GLIBC, needed)
    return environment.python(plan.root, plan.verify.timeout_seconds)
