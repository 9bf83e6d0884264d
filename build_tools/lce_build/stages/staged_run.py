"""What a stage adds to the governor: saving, restoring, and stopping in good time."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from lce_build.errors import UsageError
from lce_build.memory import control, launcher
from lce_build.memory.commands import JobCommand
from lce_build.memory.errands import Errands
from lce_build.memory.history import Entry, History
from lce_build.memory.tool import BuildTool
from lce_build.stages.disk_cache import DiskCache
from lce_build.stages.job_files import Unsavable
from lce_build.stages.job_results import JobResults, Printed
from lce_build.stages.stage import Stage

if TYPE_CHECKING:
    from lce_build.memory.governor import Client, Governor

_SAVE_SECONDS = 2
# With nothing running for this long, the tool has nothing to offer but the jobs put off.
_STALL_SECONDS = 1.5
_FAILURE = re.compile(rb"FAILED: |ERROR: |\w*make(\.exe)?(\[\d+\])?: \*\*\* ")


class StagedRun:
    def __init__(
        self, stage: Stage, tool: BuildTool, history: History, tell: Callable[[str], None]
    ) -> None:
        assert stage.checkpoint
        self._stage, self._checkpoint = stage, stage.checkpoint
        self._tool, self._history, self._tell = tool, history, tell
        self._results = self._disk_cache = None
        if folder := tool.use_disk_cache():
            self._disk_cache = DiskCache(self._checkpoint, folder, stage.count_progress)
            self._disk_cache.restore()
        elif tool.hooked:
            where = (tool.folder, tool.project)
            self._results = JobResults(self._checkpoint, *where, stage.count_progress)
        else:
            raise UsageError(
                "this generator or project hides its jobs from lce-build, so none could be saved. "
                "Use Ninja or Make, or build without --checkpoint."
            )
        if stored := self._checkpoint.histories.get(tool.name):
            history.absorb(self._checkpoint.path_of(stored))
        self.errands = Errands()
        self._restored = self._finished = 0
        self._put_off: list[Client] = []
        self._trusts_history = True
        self._excuses: set[str] = set()
        self._last_active = self._next_save = time.monotonic()
        self._saving = self.is_winding_down = self.has_failed = False
        self._saved_progress = stage.progress

    def look_up(
        self, job: JobCommand, connection: control.Connection, otherwise: Callable[[], None]
    ) -> None:
        """Answers the launcher with the saved result, or else calls `otherwise`."""

        def answer(printed: Printed | None) -> None:
            self._last_active = time.monotonic()
            if printed is not None:
                self._restored += 1
                connection.send(launcher.REPLAY, *printed)
            elif connection.is_open:
                otherwise()

        if results := self._results:
            self.errands.submit(lambda: results.restore(job), answer)
        else:
            answer(None)

    def keep(self, client: "Client", printed: Printed | None) -> None:
        """Saves a job, and only then lets it end: the tool's next step may alter its files."""
        self._finished += 1

        def save() -> str:
            try:
                if printed is None:
                    raise Unsavable("it printed over 8 MiB")
                if self._results:
                    self._results.save(client.command, client.started_at, printed)
            except Unsavable as reason:
                return str(reason)
            return ""

        def release(excuse: str) -> None:
            client.connection.send(launcher.DONE)
            if excuse and excuse not in self._excuses:
                self._excuses.add(excuse)
                self._tell(f"{client.command.name} will run again in the next stage: {excuse}")

        self.errands.submit(save, release)

    def may_admit(self, governor: "Governor") -> bool:
        """First puts off the jobs that history says will not finish in time."""
        self._save_now_and_then()
        if self._stage.is_stopping:
            return False
        scheduler, now = governor.scheduler, time.monotonic()
        for job in [*scheduler.waiting] if self._trusts_history else []:
            known = self._history.entries.get(job.key)
            if known and known.seconds > self._stage.seconds_left:
                scheduler.remove(job)
                self._put_off.append(governor.clients[job])
        if scheduler.running or scheduler.waiting or governor.overhead.busy:
            self._last_active = now
        elif self._put_off and now - self._last_active > _STALL_SECONDS:
            self._break_stall(governor)
        return True

    def has_wound_down(self, governor: "Governor") -> bool:
        """Once the stage is stopping, stops the jobs. True when all that finished are saved."""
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
        behind = self._disk_cache and self._disk_cache.new_actions < self._finished
        busy = governor.scheduler.running or self.errands.pending or behind
        return not busy or self._stage.is_overdue

    def close(self) -> None:
        self.errands.close()
        if self._disk_cache:
            self._disk_cache.save()
        self._checkpoint.histories[self._tool.name] = self._checkpoint.add(self._history.to_json())
        if self._restored:
            self._tell(f"took {self._restored} finished jobs from the checkpoint")

    def _break_stall(self, governor: "Governor") -> None:
        if self._stage.progress or governor.failures:
            self._tell(f"{self._put_off[0].command.name} would not finish in the time that is left")
            self._stage.stop()
            return
        # Better to try than to fail on a figure from another machine.
        self._trusts_history = False
        while self._put_off:
            if (job := self._put_off.pop().job) in governor.clients:
                governor.scheduler.waiting[job] = None

    def _cut_short(self, client: "Client", seconds: float) -> None:
        job = client.job
        self._stage.unfinished.append(f"{client.command.name} (after {seconds:.0f} s)")
        known = self._history.entries.get(job.key)
        if known is None or (not known.finished and known.seconds < seconds):
            peak = max(job.peak, job.need)
            self._history.learn(job.key, Entry(peak, seconds, client.position, finished=False))

    def _save_now_and_then(self) -> None:
        """So that even a killed stage keeps most of its work."""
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
        self.errands.submit(save, rest)


def _shows_failure(log: Path) -> bool:
    """Whether a command has failed, though the tool is still waiting for the others."""
    with log.open("rb") as lines:
        return any(map(_FAILURE.match, lines))
