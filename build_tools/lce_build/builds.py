"""The builds, from plan to artifact: provision, build, verify, deliver."""

from contextlib import nullcontext
from pathlib import Path

from lce_build.config.plan import Plan
from lce_build.config.units import GIB
from lce_build.console import say
from lce_build.drivers.bazel_pinned import build_labels, prepare_bazel
from lce_build.drivers.cmake_pinned import build_with_cmake
from lce_build.errors import BuildError, UsageError
from lce_build.files import exclusive, write_atomically
from lce_build.memory.budget import inspect_machine, resolve_budget
from lce_build.memory.wishes import Wishes
from lce_build.packing import pack_wheel
from lce_build.toolchains.refresh import read_current_lock
from lce_build.toolchains.zig import compiling_runtime
from lce_build.verify.wheel import verify_wheel


def build_wheel(plan: Plan, target_name: str, wishes: Wishes) -> Path:
    """Returns the verified wheel's path."""
    if plan.wheel is None:
        raise UsageError("release.yaml describes no wheel. Add a `wheel` section.")
    target = plan.target(target_name)
    lock = read_current_lock(plan.root)
    candidate = plan.root / "build" / "wheel" / target.name / plan.wheel.file_name(target)
    with exclusive(candidate.parent):
        # The head start cannot be governed, so in a tight budget the first link does that work.
        roomy = _has_memory_to_spare(wishes)
        with compiling_runtime(plan.root, target.name, lock) if roomy else nullcontext():
            bazel = prepare_bazel(plan.root, lock)
            built = build_labels(bazel, plan.wheel.labels, target.bazel_platform, wishes)
        write_atomically(candidate, pack_wheel(plan.root, plan.wheel, target, built))
        return deliver(candidate, plan)


def _has_memory_to_spare(wishes: Wishes) -> bool:
    """Zig runs a compiler on every CPU, beside Bazel's server and its jobs."""
    machine = inspect_machine()
    budget = resolve_budget(machine, wishes.memory, wishes.jobs)
    return budget.memory.value >= (2 + machine.cpus.value / 2) * GIB


def deliver(candidate: Path, plan: Plan) -> Path:
    """Moves a wheel to dist/ if it passes verification. This is the only way into that folder."""
    report = verify_wheel(candidate, plan)
    say(report.as_text())
    if not report.passed:
        raise BuildError(f"the wheel failed verification, so it stays out of dist/, at {candidate}")
    delivered = plan.root / "dist" / candidate.name
    write_atomically(delivered, candidate.read_bytes())  # dist/ may be on another file system.
    candidate.unlink()
    return delivered


def build_cmake(plan: Plan, wishes: Wishes) -> Path:
    """Returns the build folder."""
    if not plan.cmake_targets:
        raise UsageError("release.yaml describes no CMake build. Add a `cmake` section.")
    folder = plan.root / "build" / "cmake" / "host"
    lock = read_current_lock(plan.root)
    for artifact in build_with_cmake(plan.root, folder, plan.cmake_targets, lock, wishes):
        say(f"Built {artifact}")
    return folder
