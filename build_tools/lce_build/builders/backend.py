"""Has a project's own PEP 517 backend build its wheels, all of them as one governed build."""

import pickle
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from lce_build.build.drivers.any_command import AnyCommand
from lce_build.build.drivers.cmake import in_english
from lce_build.build.governed_build import GovernedBuild
from lce_build.builders import Built, Context
from lce_build.config.artifact import Artifact, Kind
from lce_build.config.cibuildwheel import keys_without_effect
from lce_build.config.plan import Plan
from lce_build.config.wheel_builds import WheelBuild, planned_builds
from lce_build.governor import control
from lce_build.governor.actions import is_action, read_action
from lce_build.governor.budget import Budget
from lce_build.governor.commands import JobCommand
from lce_build.governor.driver import Root
from lce_build.governor.history import default_history
from lce_build.platforms.host import host_name
from lce_build.system.console import say
from lce_build.system.errors import UsageError
from lce_build.system.process import Command, module_command
from lce_build.system.scratch import scratch_folder
from lce_build.wheels import shell_variables
from lce_build.wheels.assignment import assign
from lce_build.wheels.matrix import Matrix
from lce_build.wheels.outside_inputs import withheld_variables
from lce_build.wheels.prefetch import prefetching
from lce_build.wheels.toolchain import BAZEL_CACHE, BAZEL_LIMITS

_HOST = "linux-x86_64"
_POLL_SECONDS = 0.2


def artifacts(plan: Plan) -> Iterator[Artifact]:
    for wheel in assign(plan).backend:
        yield Artifact(Kind.WHEEL, __name__, wheel.identifier, "", (wheel.platform,), wheel.python)


def build(artifacts: Sequence[Artifact], context: Context) -> None:
    plan, by_identifier = context.plan, {artifact.identifier: artifact for artifact in artifacts}
    if host_name() != _HOST:
        raise UsageError(f"wheels are built for every target from {_HOST}. This is {host_name()}.")
    if not any((plan.root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise UsageError("the project has no pyproject.toml or setup.py. Name a Python project.")
    builds = [wheel for wheel in planned_builds(plan) if wheel.identifier in by_identifier]
    _warn_of_settings(builds, plan.root)
    history = context.options.history or default_history(plan.root, "wheel")
    has_ended = threading.Event()

    def submit_as_they_finish(matrix: Matrix, pending: list[WheelBuild]) -> None:
        is_last_poll = False
        while pending and not is_last_poll:
            is_last_poll = has_ended.wait(_POLL_SECONDS)
            for wheel in list(pending):
                if result := matrix.final_result(wheel):
                    pending.remove(wheel)
                    file = Path(result.wheel) if result.wheel else None
                    artifact = by_identifier[wheel.identifier]
                    context.submit(
                        Built(artifact, file, result.failure, result.notes, result.inputs)
                    )

    with (
        scratch_folder() as scratch,
        prefetching(builds, context.lock, scratch, context.options.spare_cpus()),
        ThreadPoolExecutor(1) as thread,
    ):
        folders, is_staged = (scratch, context.logs), bool(context.options.checkpoint)
        matrix = Matrix(context.snapshot, tuple(builds), context.lock, *folders, is_staged)
        driver = _MatrixDriver(matrix)
        driver.matrix_file.write_bytes(pickle.dumps(matrix))
        # The governor needs the main thread.
        watcher = thread.submit(submit_as_they_finish, matrix, builds)
        try:
            options = replace(context.options, history=history)
            with GovernedBuild(driver, options) as governed, redirect_stdout(sys.stderr):
                driver.budget = governed.budget
                governed.run()
        finally:
            has_ended.set()
        watcher.result()


def _warn_of_settings(builds: Sequence[WheelBuild], project: Path) -> None:
    unused = {key for wheel in builds for key in keys_without_effect(wheel.options_in(project))}
    if unused:
        say(f"warning: these cibuildwheel keys have no effect here: {', '.join(sorted(unused))}")
    passed = [wheel.settings.environment_pass or () for wheel in builds]
    for warning in dict.fromkeys(
        text for names in passed for text in shell_variables.warnings(names)
    ):
        say(f"warning: {warning}")


class _MatrixDriver(AnyCommand):
    """Runs the worker that builds the wheels. Each has compilers that call the launcher."""

    budget: Budget

    def __init__(self, matrix: Matrix) -> None:
        super().__init__(["the build of the wheels"], matrix.snapshot.project, matrix.scratch)
        self.project, self.work_folders = matrix.snapshot.top, [matrix.scratch]
        self.matrix_file, self._wheels = matrix.scratch / "matrix", len(matrix.builds)
        self._withheld = withheld_variables(matrix.builds) if matrix.is_staged else []
        work = rf"{re.escape(str(matrix.scratch))}/[\w-]+"
        self._random = re.compile(rf"{work}/(?:tmp/|source/(?:\S+/)?\.mesonpy-)[\w.-]+")

    def environment(self, jobs: int) -> dict[str, str]:
        return {
            **{name: value for name, value in in_english().items() if name not in self._withheld},
            "CMAKE_BUILD_PARALLEL_LEVEL": str(self._offered),
            "LCE_BUILD_LAUNCH": control.launch_command(self.folder / control.FOLDER_NAME)[-1],
            "TMPDIR": str(self._scratch),
        }

    def use_disk_cache(self) -> Path:
        return self._scratch / BAZEL_CACHE

    def command(self, offered: int) -> Command:
        self._offered = offered
        at_once = min(offered, self.budget.jobs.value, self._wheels)
        # Not in variables, which would then differ between stages for every job.
        (self._scratch / BAZEL_LIMITS).write_text(
            f"{offered} {self.budget.memory.value // at_once}"
        )
        return [*module_command("lce_build.wheels.worker"), self.matrix_file, str(at_once)]

    def job(self, arguments: list[str], cwd: Path) -> JobCommand | None:
        if is_action(arguments):
            return read_action(arguments, cwd)
        if (job := super().job(arguments, cwd)) is None:
            return None
        # The settings file, an argument of each compiler, lies in its wheel's folder.
        identifier = next(Path(word).parent.name for word in arguments if word.endswith(".json"))
        inside = re.compile(rf".*/{identifier}/(source/)?")
        key, name = inside.sub("", job.key), inside.sub("", job.name)
        return replace(job, key=f"{identifier}/{key}", name=f"{identifier}: {name}")

    def roots(self, job: JobCommand) -> list[Root]:
        random = [root for root in super().roots(job) if root.name.startswith("temporary-")]
        return [*random, Root("build", self._scratch, takes_outputs=True, is_arbitrary=True)]
