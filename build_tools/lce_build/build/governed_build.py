"""A governed build from start to end: budget, history, runs of the tool, record and diagnosis."""

import os
import signal
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path

from lce_build.build.failures import failure_of
from lce_build.build.options import BuildOptions
from lce_build.build.preflight import check_before_build
from lce_build.checkpoint.stage import current_stage
from lce_build.checkpoint.staged_run import StagedRun
from lce_build.governor import control, launcher, processes
from lce_build.governor.budget import inspect_machine, resolve_budget
from lce_build.governor.driver import Driver
from lce_build.governor.files_in_memory import FilesInMemory
from lce_build.governor.governor import Governor, Observer, safety_margin
from lce_build.governor.history import default_history, load_history
from lce_build.governor.journal import Journal
from lce_build.governor.overhead import Overhead
from lce_build.governor.progress import Progress, open_progress
from lce_build.governor.record import BuildRecord, latest_record, record_of
from lce_build.governor.scheduler import WINDOW
from lce_build.governor.shortfall import may_not_fit, refuse_if_unchanged
from lce_build.governor.tool_run import NeedsFewerJobs, ToolRun
from lce_build.governor.watchdog import tool_process
from lce_build.system.console import say
from lce_build.system.errors import BuildError
from lce_build.system.files import exclusive, most_open_files
from lce_build.system.process import Outcome, echo, on_termination
from lce_build.system.units import format_size

# Besides one for each command, in the governor and in the tool alike.
_SPARE_FILES = 32
_LAUNCHERS_SHARE = 0.05


class GovernedBuild:
    """One build under the governor. Creating it sets the budget; entering it locks the folder."""

    def __init__(self, tool: Driver, options: BuildOptions) -> None:
        self._tool = tool
        self._remeasure, self._stage = options.remeasure, current_stage.get()
        self._staged: StagedRun | None = None
        self._control = tool.folder / control.FOLDER_NAME
        self._history_path = options.history or default_history(tool.project, tool.name)
        self._history = load_history(self._history_path)
        self.budget = resolve_budget(
            inspect_machine(), options.memory, options.jobs, self._in_use()
        )
        say(self.budget.describe())
        check_before_build(tool.folder, self.budget)

    def __enter__(self) -> "GovernedBuild":
        self._held = ExitStack()
        self._held.enter_context(exclusive(self._control / "build"))
        # From now on the tool's commands may name the script, with or without a governor.
        control.write_launch_script(self._control, self._control / "none")
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def run(self) -> BuildRecord:
        """Builds, and returns the record. Raises BuildError, with the log's cause, on failure."""
        with ExitStack() as stack:
            if not self._stage:
                # A cancelled CI job, or a closed terminal, then ends it as tidily as Ctrl-C.
                stack.enter_context(on_termination(signal.default_int_handler))
            self._start_server()
            self._room = self.budget.memory.value - self._in_use() - safety_margin(self.budget)
            self._refuse_oversized_jobs()
            progress = open_progress()
            shared = [Path(tempfile.gettempdir()), Path("/dev/shm")]
            self._in_memory = FilesInMemory(self._tool.work_folders, shared)
            if stage := self._stage:
                self._staged = StagedRun(stage, self._tool, self._history, progress.tell)
                stack.enter_context(stage.uninterrupted())
                stack.callback(self._staged.close)
            return self._run_and_record(progress)

    def _run_and_record(self, progress: Progress) -> BuildRecord:
        budget, tool = self.budget, self._tool
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        figures = budget.memory.value, budget.memory.source, budget.jobs.value, budget.jobs.source
        record = BuildRecord(str(tool.project), tool.name, started, *figures)
        epoch = time.monotonic()
        try:
            with closing(progress):
                outcome = self._run_until_settled(record, progress, epoch)
            record.succeeded = outcome.succeeded
        finally:
            record.seconds = round(time.monotonic() - epoch, 3)
            self._save(record)
        if not outcome.succeeded:
            raise failure_of(tool.name, outcome, self._control / "build.log")
        return record

    def _roots(self) -> list[int]:
        server = self._tool.server
        return [os.getpid(), *filter(None, [server.pid()] if server else [])]

    def _in_use(self) -> int:
        return sum(map(processes.private_bytes, self._roots()))

    def _start_server(self) -> None:
        if server := self._tool.server:
            server.start(self.budget.memory.value)
            if self._stage and (pid := server.pid()):
                self._stage.descendants.adopt(pid)

    def _refuse_oversized_jobs(self) -> None:
        entries = self._history.entries
        suspects = [key for key in entries if may_not_fit(entries[key], self._room, self.budget)]
        # A stage may find them in its checkpoint.
        if suspects and not self._remeasure and not self._stage:
            for job in self._tool.pending_jobs(suspects):
                refuse_if_unchanged(job, entries[job.key], self._room, self.budget)

    def _commands_to_offer(self, progress: Progress) -> int:
        """Returns the tool's job count, which exceeds ours so that the scheduler has a choice."""
        jobs = self.budget.jobs.value
        if ungoverned := self._history.ungoverned_bytes:
            offered = min(jobs, max(1, self._room // ungoverned))
            progress.tell(
                f"this toolchain could not be governed job by job last time, and took up to "
                f"{format_size(ungoverned)} for one, so {self._tool.name} runs {offered} at once"
            )
            return offered
        if not self._tool.hooked:
            progress.tell(
                "this project or generator leaves no way to govern it job by job, so only the "
                f"number of jobs will adapt, from {jobs}"
            )
            return jobs
        affordable = int(self.budget.memory.value * _LAUNCHERS_SHARE / control.launcher_bytes())
        return jobs + max(1, min(self._history.lookahead(jobs, self._room), affordable, WINDOW))

    def _run_until_settled(self, record: BuildRecord, progress: Progress, epoch: float) -> Outcome:
        offered = min(self._commands_to_offer(progress), max(1, most_open_files() - _SPARE_FILES))
        while True:
            try:
                return self._run_once(offered, record, progress, epoch)
            except NeedsFewerJobs as crowded:
                fewer = f" with --jobs={crowded.offered}" if crowded.offered < offered else ""
                progress.tell(f"{crowded.reason}, so {self._tool.name} starts again{fewer}")
                offered = crowded.offered
            self._start_server()

    def _run_once(
        self, offered: int, record: BuildRecord, progress: Progress, epoch: float
    ) -> Outcome:
        tool = self._tool
        journal = None if tool.sandboxed else Journal(self._control / "journal")
        with ExitStack() as stack:
            if journal:
                journal.recover()
                stack.callback(journal.close)
                # Shared and network folders often cannot hold a socket.
                socket = Path(stack.enter_context(tempfile.TemporaryDirectory()), "socket")
            else:
                socket = control.private_socket(self._control)
            control.write_launch_script(self._control, socket)
            log = stack.enter_context((self._control / "build.log").open("wb", buffering=0))
            command = tool.command(offered)
            environment = {
                **tool.environment(min(offered, self.budget.jobs.value)),
                launcher.GOVERNOR_VARIABLE: str(socket),
            }
            echo(command)
            pid_file = tool.server.pid_file if tool.server else None
            with control.listening(self._control, socket) as listener:
                process = stack.enter_context(
                    tool_process(command, tool.cwd, environment, pid_file)
                )
                overhead = Overhead(self._roots, process.pid, self._in_memory)
                governor = Governor(
                    tool,
                    self.budget,
                    self._history,
                    record,
                    journal,
                    overhead,
                    progress.tell,
                    self._remeasure,
                    epoch,
                    self._staged or Observer(),
                )
                run = ToolRun(process, listener, governor, progress, log, offered)
                return Outcome(run.until_exit())

    def _save(self, record: BuildRecord) -> None:
        if record.attempts:
            self._history.ungoverned_bytes = 0
            done = sum(attempt.ending == "finished" for attempt in record.attempts)
            peak = max((total for _, total, _ in record.samples), default=0)
            say(
                f"lce-build: finished {done} jobs in {record.seconds:.1f} s, "
                f"with {record.repeated} repeated; "
                f"peak {format_size(peak)} of {format_size(record.budget_bytes)}"
            )
        try:
            if record.attempts or self._history.has_other_measurements:
                self._history.save(self._history_path)
            # A build with nothing to do should not replace the record of one that had.
            if record.attempts or not record_of(self._tool.folder).exists():
                record.save(record_of(self._tool.folder), latest_record())
        except (BuildError, OSError) as error:
            say(f"warning: could not save what this build measured: {error}")
