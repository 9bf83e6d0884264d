"""The one loop of a release: build each artifact, verify it, and deliver or withdraw it."""

import shutil
import signal
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from lce_build.build.drivers.bazel_remote import Remote
from lce_build.build.options import BuildOptions
from lce_build.builders import Built, Context, builder_named
from lce_build.checkpoint.stage import current_stage, staged
from lce_build.config.artifact import Artifact
from lce_build.config.plan import Plan
from lce_build.release.delivery import Result, deliver, start_verifying, verdict_on, withdraw
from lce_build.release.saved_results import SavedResults
from lce_build.release.workspace import Workspace
from lce_build.system.background import BackgroundCommands
from lce_build.system.console import say
from lce_build.system.disks import describe
from lce_build.system.errors import BuildError, OutOfTime, UsageError
from lce_build.system.process import Outcome, on_termination
from lce_build.toolchains.refresh import read_current_lock

Results = dict[Artifact, Result | None]
"""None stands for an artifact that is not finished."""


def produce(
    artifacts: Sequence[Artifact],
    plan: Plan,
    workspace: Workspace,
    options: BuildOptions,
    remote: Remote,
    show: Callable[[Results], None],
) -> Results:
    """Puts each artifact that passes in dist/, and raises BuildError unless all do.

    `show` gets the results however the run ends.
    """
    lock, folder = read_current_lock(plan.root), workspace.folder
    name = plan.project_section.name if plan.project_section else ""
    owner = "a project's wheels" if plan.wheels and not plan.bazel else f"the release of '{name}'"
    with (
        on_termination(signal.default_int_handler),
        staged(options.checkpoint, options.time_limit, owner),
    ):
        loop = _Loop(artifacts, plan, workspace, options)
        context = Context(
            plan, workspace.snapshot, lock, options, remote, folder, folder / "logs", loop.submit
        )
        context.logs.mkdir(exist_ok=True)
        saved = SavedResults(context)
        try:
            loop.run(context, saved)
        finally:
            saved.save(loop.results, loop.inputs)
            show(loop.results)
    if failures := sum(not result or bool(result.failure) for result in loop.results.values()):
        raise BuildError(f"{failures} of {len(artifacts)} artifacts failed. Each cause is above.")
    return loop.results


class _Loop:
    """Verifies what builders submit, beside the next build if there is memory to spare."""

    def __init__(
        self, artifacts: Sequence[Artifact], plan: Plan, workspace: Workspace, options: BuildOptions
    ) -> None:
        self.results: Results = dict.fromkeys(artifacts)
        self.inputs: dict[str, Mapping[str, str]] = {}
        """What each built file was made from, by its name, if its builder knows."""
        self._plan, self._workspace, self._stage = plan, workspace, current_stage.get()
        self._spare_cpus = options.spare_cpus()
        self._verifiers = BackgroundCommands(self._spare_cpus or 1)
        self._waiting: dict[str, list[Built]] = {}
        """By the name of their file, which is verified once."""
        self._verifying: dict[Future[Outcome], Path] = {}
        self._verdicts: dict[str, Result] = {}

    def run(self, context: Context, saved: SavedResults) -> None:
        for artifact, (result, candidate) in saved.restore([*self.results]).items():
            deliver(candidate, self._plan.dist)
            self.results[artifact] = self._verdicts[candidate.name] = result
        due = [artifact for artifact, result in self.results.items() if result is None]
        with self._verifiers:
            try:
                for builder, group in groupby(due, lambda artifact: artifact.builder):
                    self._build(builder, [*group], context)
                self._collect(as_completed(self._verifying))
            finally:  # If time is up, what has been verified meanwhile still counts.
                self._collect([job for job in self._finished() if job.result().succeeded])

    def _build(self, builder: str, artifacts: list[Artifact], context: Context) -> None:
        failure = "its builder made nothing, and gave no reason."
        folder = context.folder / "built"
        folder.mkdir(exist_ok=True)
        try:
            builder_named(builder).build(artifacts, replace(context, folder=folder))
        except (OutOfTime, UsageError):
            raise
        except (BuildError, OSError) as error:
            failure = describe(error)
        submitted = {built.artifact for waiting in self._waiting.values() for built in waiting}
        for artifact in artifacts:
            if self.results[artifact] is None and artifact not in submitted:
                self.submit(Built(artifact, failure=failure))

    def submit(self, built: Built) -> None:
        if built.file is None:
            self._record_result(built, Result(failure=built.failure))
        elif (name := built.file.name) in self._verdicts:
            self._record_result(built, self._verdicts[name].shared())
        elif name in self._waiting:
            self._waiting[name].append(built)
        else:
            (folder := self._workspace.folder / "candidates" / name).mkdir(parents=True)
            candidate = Path(shutil.copy(built.file, folder))
            request = (candidate, built.artifact, self._plan, self._workspace)
            self._verifying[start_verifying(*request, self._verifiers)] = candidate
            self._waiting[name] = [built]
            if built.inputs is not None:
                self.inputs[name] = built.inputs
        # Only the main thread can be interrupted while it waits.
        waits = not self._spare_cpus and threading.current_thread() is threading.main_thread()
        self._collect(as_completed(self._verifying) if waits else self._finished())

    def _finished(self) -> list[Future[Outcome]]:
        return [job for job in self._verifying if job.done()]

    def _collect(self, jobs: Iterable[Future[Outcome]]) -> None:
        for job in jobs:
            candidate = self._verifying.pop(job)
            try:
                verdict = verdict_on(candidate, job.result())
                if not verdict.failure:
                    deliver(candidate, self._plan.dist)
            except OSError as error:
                verdict = Result(failure=f"it cannot be delivered: {describe(error)}")
            self._verdicts[candidate.name] = verdict
            for number, built in enumerate(self._waiting.pop(candidate.name)):
                self._record_result(built, verdict.shared() if number else verdict)

    def _record_result(self, built: Built, result: Result) -> None:
        artifact = built.artifact
        self.results[artifact] = replace(result, notes=(*built.notes, *result.notes))
        if result.failure:
            log = self._workspace.folder / "logs" / f"{artifact.identifier}.log"
            say(f"error: {artifact.identifier}: {result.failure}")
            if log.exists():
                say(f"Its log is {log}")
            delivered = {other.file for other in self.results.values() if other}
            withdraw(artifact, built.file, self._plan, delivered)
            if self._stage:
                self._stage.has_failed = True
