"""The builds of one target: provision, build, and leave the result under build/."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from lce_build.build.drivers.bazel_pinned import build_labels, prepare_bazel
from lce_build.build.drivers.bazel_remote import LOCAL, Remote
from lce_build.build.drivers.cmake_pinned import build_targets
from lce_build.build.options import BuildOptions
from lce_build.checkpoint.stage import current_stage
from lce_build.config.plan import Plan, Target
from lce_build.governor.budget import inspect_machine, resolve_budget
from lce_build.platforms.table import PLATFORMS
from lce_build.release.delivery import deliver
from lce_build.system.console import say
from lce_build.system.errors import BuildError, OutOfTime, UsageError
from lce_build.system.files import exclusive, write_atomically
from lce_build.system.units import GIB
from lce_build.toolchains.provision import Installed, provision
from lce_build.toolchains.refresh import read_current_lock
from lce_build.toolchains.zig import compiling_runtimes, runtime_marker, runtime_of
from lce_build.wheels.packing import pack_wheel
from lce_build.wheels.project_page import repository_page, with_links

HOST = "host"
"""For CMake, this machine with its own compiler."""
CANDIDATES_LOCK = "build/candidates"
"""Held from the making of a file until its delivery."""


def build_wheels(
    plan: Plan, targets: Sequence[Target], options: BuildOptions, remote: Remote, folder: Path
) -> None:
    """Leaves each verified wheel in `folder`. One that fails does not stop the others."""
    failed = []
    with exclusive(plan.root / CANDIDATES_LOCK):
        for target in targets:
            try:
                with head_start(plan, [target], [], options, remote):
                    candidate = make_wheel(plan, target, options, remote)
                say(f"Built {deliver(candidate, plan, folder)}")
            except BuildError as error:
                if len(targets) == 1 or isinstance(error, OutOfTime):
                    raise
                say(f"error: {target.name}: {error}")
                failed.append(target.name)
                if stage := current_stage.get():
                    stage.has_failed = True
    if failed:
        raise BuildError(f"the wheels for {', '.join(failed)} failed. Each cause is above.")


def head_start(
    plan: Plan,
    wheels: Sequence[Target],
    programs: Sequence[Target],
    options: BuildOptions,
    remote: Remote,
) -> AbstractContextManager[Callable[[], None]]:
    """Has zig compile what the links of these wheels and programs need, during the block."""
    runtimes = [runtime_of(target.name) for target in wheels if remote == LOCAL]
    runtimes += [runtime_of(target.name, for_program=True) for target in programs]
    # It can be neither governed nor saved, and a resumed stage may have no link left to run.
    if not runtimes or options.checkpoint or not has_memory_to_spare(options):
        return nullcontext(lambda: None)
    return compiling_runtimes(_zig(plan), runtimes)


def make_wheel(plan: Plan, target: Target, options: BuildOptions, remote: Remote) -> Path:
    """Returns a candidate for delivery."""
    if plan.wheel is None:
        raise UsageError("release.yaml describes no wheel. Add a `wheel` section.")
    metadata, readme = plan.wheel.distribution.metadata, plan.wheel.distribution.readme
    if repository := repository_page(plan):
        metadata = with_links(metadata, readme, repository, plan.tag)
    lock = read_current_lock(plan.root)
    bazel = prepare_bazel(plan.root, lock)
    built, has_linked = build_labels(
        bazel, plan.wheel.labels, target.bazel_platform, options, remote
    )
    if has_linked:
        runtime_marker(_zig(plan), runtime_of(target.name)).touch()
    candidate = plan.root / "build" / "wheel" / target.name / plan.wheel.file_name(target)
    write_atomically(candidate, pack_wheel(plan.root, plan.wheel, target, built, metadata))
    return candidate


def make_program(plan: Plan, target: Target, options: BuildOptions) -> Path:
    """Returns a candidate for delivery."""
    if plan.cmake_program is None or target.program is None:
        raise UsageError(f"release.yaml describes no program for {target.name}. Add `program`.")
    (program,) = _build_cmake_targets(plan, target.name, (plan.cmake_program,), options)
    candidate = plan.root / "build" / "program" / target.name / target.program
    write_atomically(candidate, program.read_bytes())
    candidate.chmod(0o755)
    return candidate


def build_cmake(plan: Plan, options: BuildOptions, target_name: str = HOST) -> Path:
    """Returns the build folder."""
    if not plan.cmake_targets:
        raise UsageError("release.yaml describes no CMake build. Add a `cmake` section.")
    if target_name != HOST:
        plan.target(target_name)
    for artifact in _build_cmake_targets(plan, target_name, plan.cmake_targets, options):
        say(f"Built {artifact}")
    return _cmake_folder(plan, target_name)


def has_memory_to_spare(options: BuildOptions) -> bool:
    """Whether work that is not governed fits, on every CPU, beside Bazel's server and its jobs."""
    machine = inspect_machine()
    budget = resolve_budget(machine, options.memory, options.jobs)
    return budget.memory.value >= (3 + machine.cpus.value) * GIB


def _zig(plan: Plan) -> Installed:
    return provision(read_current_lock(plan.root).tool("zig"))


def _cmake_folder(plan: Plan, target_name: str) -> Path:
    return plan.root / "build" / "cmake" / target_name


def _build_cmake_targets(
    plan: Plan, target_name: str, names: tuple[str, ...], options: BuildOptions
) -> list[Path]:
    folder, lock = _cmake_folder(plan, target_name), read_current_lock(plan.root)
    return build_targets(plan.root, folder, names, PLATFORMS.get(target_name), lock, options)
