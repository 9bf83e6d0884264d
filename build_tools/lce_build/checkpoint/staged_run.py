"""What a stage adds to the governor: saving, restoring, and stopping in good time."""

import itertools
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lce_build.checkpoint.accesses import Unsavable
from lce_build.checkpoint.disk_cache import DiskCache
from lce_build.checkpoint.job_results import REPORTS, Candidate, JobResults
from lce_build.checkpoint.stage import Stage
from lce_build.checkpoint.staged_job import StagedJob
from lce_build.checkpoint.tasks import BackgroundTasks
from lce_build.checkpoint.tracing import can_trace
from lce_build.governor import control, launcher
from lce_build.governor.commands import JobCommand
from lce_build.governor.driver import Driver, Root
from lce_build.governor.governor import Client, Governor, Observer, Printed
from lce_build.governor.history import Entry, History
from lce_build.system.errors import UsageError

_SAVE_SECONDS = 2
_MOST_REASONS = 10
# With nothing running for this long, the tool has nothing to offer but the jobs put off.
_STALL_SECONDS = 1.5
_FAILURE = re.compile(
    rb"FAILED: |ERROR: |\w*make(\.exe)?(\[\d+\])?: \*\*\* "
    rb"|(FAIL|TIMEOUT): (@\S*)?//(?!.*attempt_\d+\.log)"  # A flaky test may yet pass.
)
_ESCAPE = re.compile(rb"\x1b\[[\d;]*[A-Za-z]|\r")


class StagedRun(Observer):
    def __init__(
        self, stage: Stage, tool: Driver, history: History, tell: Callable[[str], None]
    ) -> None:
        assert stage.checkpoint
        self._stage, self._checkpoint = stage, stage.checkpoint
        self._tool, self._history, self._tell = tool, history, tell
        self._control = Root("control", tool.folder / control.FOLDER_NAME, is_arbitrary=True)
        self._results = self._disk_cache = None
        if folder := tool.use_disk_cache():
            self._disk_cache = DiskCache(self._checkpoint, folder, tool, stage.count_progress)
            self._disk_cache.restore()
        if tool.hooked and not tool.sandboxed:
            self._results = JobResults(self._checkpoint, stage.count_progress, self._control.path)
        elif not self._disk_cache:
            raise UsageError(
                "this generator or project hides its jobs from lce-build, so none could be saved. "
                "Use Ninja or Make, or build without --checkpoint."
            )
        can_trace()  # Now, or its compiler would be taken for one of the build's.
        if stored := self._checkpoint.histories.get(tool.name):
            history.absorb(self._checkpoint.path_of(stored))
        self._tasks = BackgroundTasks()
        self.wakeup_socket = self._tasks.wakeup_socket
        shutil.rmtree(reports := self._control.path / REPORTS, ignore_errors=True)
        reports.mkdir()
        self._report_files = (reports / str(number) for number in itertools.count())
        self._jobs: dict[control.Connection, tuple[StagedJob, Candidate | None]] = {}
        self._restored = self._actions = self._unsaved = 0
        self._deferred: list[Client] = []
        self._trusts_history = True
        self._reasons: set[str] = set()
        self._last_active = self._next_save = time.monotonic()
        self._saving = self.is_winding_down = self.has_failed = False
        self._saved_progress = stage.progress

    def on_wakeup(self) -> None:
        self._tasks.collect()

    def job_arrived(
        self, job: JobCommand, connection: control.Connection, run: Callable[[], None]
    ) -> None:
        """Answers the launcher with the saved result, or else calls `run`."""

        if job.sandbox or not (results := self._results):
            run()
            return
        roots, report_file = [*self._tool.roots(job), self._control], next(self._report_files)

        def look_up() -> Printed | None:
            saved = results.candidate(staged := StagedJob(job, roots, report_file))
            if saved and not saved.needs_report:
                return results.restore(staged, saved)
            self._jobs[connection] = staged, saved
            return None

        def answer(printed: Printed | None) -> None:
            self._last_active = time.monotonic()
            if printed is not None:
                self._replay(connection, printed)
            elif connection.is_open:
                run()

        self._tasks.submit(look_up, answer)

    def command_for(self, client: Client) -> Sequence[str]:
        if self._disk_cache and client.command.sandbox:
            return self._disk_cache.command_for(client.command, client.position)
        return self._results.command_for(*self._jobs[client.connection]) if self._results else ()

    def was_spared(self, client: Client) -> bool:
        if client.command.sandbox or not self._results:
            return False
        job, saved = self._jobs[client.connection]
        if not saved or not (report := self._results.confirmation(job)):
            return False
        del self._jobs[client.connection]
        restore = partial(self._results.restore, job, saved, report)
        self._tasks.submit(restore, partial(self._replay, client.connection))
        return True

    def job_succeeded(self, client: Client, printed: Printed | None) -> None:
        """Saves a job, and only then lets it end: the tool's next step may alter its files."""
        self._actions += bool(client.command.sandbox)

        def save() -> str:
            try:
                if self._disk_cache and client.command.sandbox:
                    self._disk_cache.note(client.command, client.position, printed)
                elif self._results:
                    job, _ = self._jobs.pop(client.connection)
                    if printed is None:
                        raise Unsavable("it printed over 8 MiB")
                    self._results.save(job, client.started_at, printed)
            except Unsavable as error:
                return str(error)
            return ""

        def release(reason: str) -> None:
            client.connection.send(launcher.DONE)
            self._unsaved += bool(reason)
            if reason and reason not in self._reasons and len(self._reasons) < _MOST_REASONS:
                self._reasons.add(reason)
                self._tell(f"{client.command.name} will run again in the next stage: {reason}")

        self._tasks.submit(save, release)

    def may_admit(self, governor: Governor) -> bool:
        """Whether jobs may start. Also defers those that history says will not finish in time."""
        self._save_periodically()
        if self._stage.is_stopping:
            return False
        scheduler, now = governor.scheduler, time.monotonic()
        for job in [*scheduler.waiting] if self._trusts_history else []:
            known, client = self._history.entries.get(job.key), governor.clients[job]
            # A saved compile takes only as long as its preprocessor.
            _, saved = self._jobs.get(client.connection, (None, None))
            if known and not saved and known.seconds > self._stage.seconds_left:
                scheduler.remove(job)
                self._deferred.append(client)
        is_looking_up = self._tasks.pending > (1 if self._saving else 0)
        if scheduler.running or scheduler.waiting or governor.overhead.busy or is_looking_up:
            self._last_active = now
        elif self._deferred and now - self._last_active > _STALL_SECONDS:
            self._break_stall(governor)
        return True

    def has_wound_down(self, governor: Governor) -> bool:
        """Stops the jobs of a stage that is ending. True once the finished ones are saved."""
        if not self._stage.is_stopping:
            return False
        if not self.is_winding_down:
            self.is_winding_down, self._next_save = True, 0
            log = self._tool.folder / control.FOLDER_NAME / "build.log"
            self.has_failed = bool(governor.failures) or _shows_failure(log)
            self._stage.has_failed |= self.has_failed
            for job in governor.scheduler.running:
                self._cut_short(governor.clients[job], governor.now() - job.started)
                governor.stop(job)
        # Bazel fills its cache a moment after a job ends.
        behind = self._disk_cache and self._disk_cache.new_actions < self._actions
        busy = governor.scheduler.running or self._tasks.pending or behind
        return not busy or self._stage.is_overdue

    def close(self) -> None:
        self._tasks.close()
        shutil.rmtree(self._control.path / REPORTS, ignore_errors=True)
        if self._disk_cache:
            self._disk_cache.save()
        self._checkpoint.histories[self._tool.name] = self._checkpoint.add(self._history.to_json())
        if self._restored:
            self._tell(f"took {self._restored} finished jobs from the checkpoint")
        refused = Counter(
            {"an older lce-build saved them without evidence": self._checkpoint.unproven}
        )
        for store in (self._results, self._disk_cache):
            refused.update(store.refused if store else {})
        for reason, count in (+refused).items():
            self._tell(f"compiled {count} saved jobs again: {reason}")
        if self._disk_cache and (count := self._disk_cache.withheld):
            self._tell(f"{count} jobs were not saved, as they hold a value that may be a secret")
        if self._unsaved:
            self._tell(f"{self._unsaved} finished jobs could not be saved")

    def _replay(self, connection: control.Connection, printed: Printed) -> None:
        self._restored += 1
        connection.send(launcher.REPLAY, *printed)

    def _break_stall(self, governor: Governor) -> None:
        if self._stage.progress or governor.failures:
            name = self._deferred[0].command.name
            self._tell(f"{name} would not finish in the time that is left")
            self._stage.stop()
            return
        # Better to try than to fail on a figure from another machine.
        self._trusts_history = False
        while self._deferred:
            if (job := self._deferred.pop().job) in governor.clients:
                governor.scheduler.waiting[job] = None

    def _cut_short(self, client: Client, seconds: float) -> None:
        job = client.job
        self._stage.unfinished.append(f"{client.command.name} (after {seconds:.0f} s)")
        known = self._history.entries.get(job.key)
        if known is None or (not known.finished and known.seconds < seconds):
            peak = max(job.peak, job.need)
            self._history.learn(job.key, Entry(peak, seconds, client.position, finished=False))

    def _save_periodically(self) -> None:
        """Saves the checkpoint at intervals, so that a killed stage keeps most of its work."""
        started = time.monotonic()
        if self._saving or started < self._next_save:
            return

        def save() -> None:
            if self._disk_cache:
                self._disk_cache.save()
            if not self.is_winding_down and self._saved_progress != self._stage.progress:
                self._saved_progress = self._stage.progress
                self._checkpoint.save()

        def rest(_: None) -> None:
            now = time.monotonic()
            pause = 0.05 if self.is_winding_down else max(_SAVE_SECONDS, 20 * (now - started))
            self._saving, self._next_save = False, now + pause

        self._saving = True
        self._tasks.submit(save, rest)


def _shows_failure(log: Path) -> bool:
    """Whether a command has failed, though the tool is still waiting for the others."""
    with log.open("rb") as lines:
        return any(_FAILURE.match(_ESCAPE.sub(b"", line)) for line in lines)
