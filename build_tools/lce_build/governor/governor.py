"""Answers the launchers, watches their memory, and carries out the scheduler's decisions."""

import os
import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from lce_build.explain.job_output import ran_out_of_memory
from lce_build.governor import launcher, processes
from lce_build.governor.budget import Budget
from lce_build.governor.commands import JobCommand
from lce_build.governor.control import Connection
from lce_build.governor.custom_commands import GATE, CustomCommands
from lce_build.governor.driver import Driver
from lce_build.governor.history import Entry, History
from lce_build.governor.journal import Journal
from lce_build.governor.overhead import Overhead
from lce_build.governor.record import Attempt, BuildRecord
from lce_build.governor.scheduler import Job, Scheduler
from lce_build.governor.shortfall import DoesNotFit, NoRoom, OverheadTooLarge, refuse_if_unchanged
from lce_build.system.units import GIB, MIB, format_size

# About as fast as one process can fault in pages.
_GROWTH_BYTES_PER_SECOND = 2 * GIB
_SHORTEST_POLL, _LONGEST_POLL = 0.005, 0.1
_POLLING_SHARE = 0.1
_SAMPLE_SECONDS = 0.25
_MOST_RESTARTS = 8
_TAIL_BYTES = 16 << 10
# SIGKILL, as we and as a shell see it; then Windows's "no memory" and "commitment limit".
KILLED = (-9, 128 + 9, 0xC0000017, 0xC000012D)


def safety_margin(budget: Budget) -> int:
    """Returns the bytes held back for jobs' growth between a measurement and their stop."""
    return min(budget.memory.value // 8, (24 + 12 * budget.jobs.value) * MIB)


@dataclass
class Client:
    connection: Connection
    pid: int
    command: JobCommand
    job: Job
    position: int
    queued: float
    pids: list[int] = field(default_factory=list)
    shared: int = 0
    started_at: float = 0
    """The wall-clock time at which the attempt began, to compare with files' dates."""


Printed = tuple[bytes, bytes]
"""A job's standard output and standard error."""


class Observer:
    """Hooks that run before and after each job, and may end the build. These do nothing."""

    wakeup_socket: socket.socket | None = None
    """A socket that makes the event loop call `on_wakeup` when it is readable."""
    is_winding_down = False
    """Whether the build is ending, so that stopped jobs will not run again."""
    has_failed = False
    """Whether a command had failed before the build began to wind down."""

    def on_wakeup(self) -> None:
        """Runs the callbacks that background threads have left for the event loop."""

    def job_arrived(self, job: JobCommand, connection: Connection, run: Callable[[], None]) -> None:
        """Handles a new job, by calling `run` now or later, or by answering the launcher."""
        run()

    def command_for(self, client: Client) -> Sequence[str]:
        """Returns the command to run in place of the job's own, or nothing."""
        return ()

    def was_spared(self, client: Client) -> bool:
        """Tells whether `command_for` has done without the job. If so, it answers the launcher."""
        return False

    def job_succeeded(self, client: Client, printed: Printed | None) -> None:
        """Releases the launcher, now or later. `printed` is None if it was too long to keep."""
        client.connection.send(launcher.DONE)

    def may_admit(self, governor: "Governor") -> bool:
        return True

    def has_wound_down(self, governor: "Governor") -> bool:
        return False


@dataclass
class Governor:
    tool: Driver
    budget: Budget
    history: History
    record: BuildRecord
    journal: Journal | None
    overhead: Overhead
    tell: Callable[[str], None]
    remeasure: bool
    epoch: float
    observer: Observer

    def __post_init__(self) -> None:
        self.scheduler = Scheduler(self.budget.jobs.value, self.history.predict)
        self.clients: dict[Job, Client] = {}
        self.custom_commands = CustomCommands(self.history)
        self.arrivals = 0
        self.failures = 0
        """Failed jobs since the last arrival. If the build went on, they were only probes."""
        self.total = 0
        self.must_restart = ""
        """Why the tool must start again, once the running jobs have ended."""
        self.waits_are_too_long = False
        self.last_ending = 0.0
        self._cut_short: dict[str, list[str]] = {}
        """How each of Bazel's other actions has ended, if it was stopped or killed."""
        for attempt in self.record.attempts:
            if attempt.kind == "action" and attempt.ending in ("requeued", "killed"):
                self._cut_short.setdefault(attempt.output, []).append(attempt.ending)
        self._by_connection: dict[Connection, Client] = {}
        self._limit = self.budget.memory.value - safety_margin(self.budget)
        self._totals_at_kills: list[int] = []
        self._poll_seconds = 0.0

    def now(self) -> float:
        return time.monotonic() - self.epoch

    @property
    def room_alone(self) -> int:
        """The memory that one job may have when nothing else runs."""
        return self._limit - self.overhead.fixed

    @property
    def _room(self) -> int:
        # One kill may be chance. Two show a tighter limit than the one that we were given.
        kills = self._totals_at_kills[-2:]
        learned = int(max(kills) * 0.9) if len(kills) == 2 else self._limit
        return min(self._limit, learned) - self.overhead.total

    def receive(self, connection: Connection, message: list[bytes]) -> None:
        if client := self._by_connection.get(connection):
            code, largest, is_whole = map(int, message[:3])
            self._attempt_ended(client, code, largest, message[3], message[4], bool(is_whole))
        else:
            pid, cwd, count, *texts = message
            self._arrive(connection, int(pid), cwd, texts[: int(count)], texts[int(count) :])

    def disconnect(self, connection: Connection) -> None:
        """Forgets a launcher that has gone, and kills its job if that was running."""
        self.custom_commands.disconnect(connection)
        if client := self._by_connection.get(connection):
            if client.job in self.scheduler.running:
                processes.kill(client.pids)
                self._log(client, "interrupted")
            self._forget(client)

    def admit(self) -> None:
        if not self.observer.may_admit(self) or self.must_restart:
            return
        running, waits = self.scheduler.running, bool(self.overhead.busy)
        free = self._room - sum(job.claim for job in running)
        self.custom_commands.admit(free, jobs_are_running=bool(running))
        room = self._room - self.custom_commands.promised
        for job in self.scheduler.admit(self.now(), room, room_will_grow=waits):
            client = self.clients[job]
            client.pids, client.started_at, output = [], time.time(), client.command.output
            if self.journal and output:
                self.journal.began(output, client.command.depfile)
            order = [output or "", *self.observer.command_for(client)]
            client.connection.send(launcher.RUN, *map(os.fsencode, order))

    def stop(self, job: Job) -> None:
        """Stops a running job, which is requeued when its launcher reports back."""
        job.stopping = True
        self.clients[job].connection.send(launcher.STOP)
        # The launcher may have to wait for a CPU, while the job goes on growing.
        processes.terminate(self.clients[job].pids)

    def watch(self) -> None:
        """Measures memory, and stops jobs if they exceed the budget."""
        now = self.now()
        self._measure(now)
        self._poll_seconds = self.now() - now
        if self._room < sum(job.used for job in self.scheduler.running):
            self._measure(now, thorough=True)  # Do not stop a job on stale figures.
            self._relieve(now)

    def poll_interval(self) -> float:
        """Returns how long the next measurement can wait before jobs could reach the limit."""
        headroom = self._room - sum(job.used for job in self.scheduler.running)
        growing = max(1, len(self.scheduler.running) + len(self.overhead.busy))
        seconds = headroom / (growing * _GROWTH_BYTES_PER_SECOND)
        # Where looking is slow, as on Windows, it would starve the threads that save finished jobs.
        latest = max(_LONGEST_POLL, self._poll_seconds / _POLLING_SHARE)
        return min(max(seconds, _SHORTEST_POLL), latest)

    def _arrive(
        self,
        connection: Connection,
        pid: int,
        cwd: bytes,
        words: list[bytes],
        variables: list[bytes],
    ) -> None:
        arguments = [os.fsdecode(word) for word in words]
        if arguments[: len(GATE)] == GATE:
            self.custom_commands.arrive(connection, connection.pid(pid), arguments[len(GATE) :])
            return
        command = self.tool.job(arguments, Path(os.fsdecode(cwd)))
        if command is None:
            connection.send(launcher.PASS)
            return
        command = replace(command, variables=tuple(variables))
        submit = partial(self._submit, connection, connection.pid(pid), command, self.arrivals)
        self.arrivals, self.failures = self.arrivals + 1, 0
        self.observer.job_arrived(command, connection, submit)

    def _submit(self, connection: Connection, pid: int, command: JobCommand, position: int) -> None:
        self.history.select(command.key, command.configuration)
        if not self.remeasure and (entry := self.history.entries.get(command.key)):
            refuse_if_unchanged(command, entry, self.room_alone, self.budget)
        now = self.now()
        job = self.scheduler.submit(command.key, now)
        if endings := self._cut_short.get(command.key):  # That was before the tool started again.
            job.alone, job.floor = "killed" in endings, job.estimate.peak
        client = Client(connection, pid, command, job, position, now)
        self.clients[job] = self._by_connection[connection] = client

    def _measure(self, now: float, *, thorough: bool = False) -> None:
        launchers = frozenset(client.pid for client in self.clients.values())
        # A custom command could fill the budget between two of the occasional searches.
        self.overhead.measure(now, launchers, thorough=thorough or self.custom_commands.are_running)
        self.custom_commands.measure([*self.overhead.busy, *self.overhead.idle])
        for job in self.scheduler.running:
            client = self.clients[job]
            _, *tree = processes.walk(client.pid)
            client.pids = processes.own_pids(tree)
            client.shared = max([client.shared, *(usage.shared for usage in tree)])
            job.used = sum(usage.private for usage in tree)
            job.peak = max(job.peak, job.used)
        self.total = self.overhead.total + sum(job.used for job in self.scheduler.running)
        samples, sample = self.record.samples, (round(now, 3), self.total, self.overhead.total)
        if not samples or samples[-1][0] // _SAMPLE_SECONDS < now // _SAMPLE_SECONDS:
            samples.append(sample)
        elif self.total > samples[-1][1]:
            samples[-1] = sample

    def _relieve(self, now: float) -> None:
        victims = self.scheduler.relieve(now, self._room)
        oldest = next((job for job in self.scheduler.running if not job.stopping), None)
        if oldest and oldest.used > self.room_alone:
            self._give_up(self.clients[oldest])
        # Only ungoverned processes can now be in the oldest job's way, and it can wait for them.
        victims += self.scheduler.relieve(
            now, self._limit - self.overhead.total, spare_oldest=False
        )
        for job in victims:
            self.stop(job)

    def _give_up(self, client: Client) -> None:
        job, command = client.job, client.command
        processes.terminate(client.pids)
        if job.peak < self.overhead.growth:
            raise OverheadTooLarge(self.tool.name, self.overhead, self.budget)
        if job.peak <= self.room_alone + sum(process.used for process in self.overhead.idle):
            raise NoRoom(f"{command.name} has no room", self.overhead.idle, self.budget)
        budget = self.budget.memory.value
        entry = Entry(job.peak, self.now() - job.started, client.position, finished=False)
        self.history.learn(
            job.key, replace(entry, outgrew_bytes=budget, signature=command.signature())
        )
        raise DoesNotFit(command.name, command.kind, job.peak, self.room_alone, self.budget)

    def _attempt_ended(
        self, client: Client, code: int, largest: int, stdout: bytes, stderr: bytes, is_whole: bool
    ) -> None:
        job, name = client.job, client.command.name
        # The kernel's own high-water mark catches a spike between two looks.
        job.peak = max(job.peak, largest - client.shared)
        self.last_ending = self.now()
        seconds = self.last_ending - job.started
        output = stdout[-_TAIL_BYTES:] + stderr[-_TAIL_BYTES:]
        killed = code != 0 and (code in KILLED or ran_out_of_memory(output))
        if self.journal and client.command.output:
            cut_short = killed or code < 0 or (code != 0 and job.stopping)
            self.journal.ended(client.command.output, cut_short=cut_short)

        # Another program than a compiler may take SIGTERM for a request to finish early.
        was_stopped = job.stopping and (code != 0 or not client.command.is_compiler)
        if code == 0 and self.observer.was_spared(client):
            self._forget(client)
        elif was_stopped and self.observer.is_winding_down:
            self._log(client, "interrupted")
            self.scheduler.remove(job)
        elif was_stopped:
            self.tell(f"requeued {name}: stopped at {format_size(job.peak)} to keep in the budget")
            self._requeue(client, "requeued", seconds)
        elif killed and not job.alone:
            self.tell(f"retrying {name} alone: it was killed at {format_size(job.peak)}")
            if len(self.scheduler.running) > 1:
                self._totals_at_kills.append(self.total - job.used + job.peak)
            self._requeue(client, "killed", seconds)
        elif seconds < client.command.timeout < self.now() - client.queued and self._had_to_wait(
            job
        ):
            self.waits_are_too_long = True
            self.tell(f"requeued {name}: Bazel would count its wait against its timeout")
            self._requeue(client, "requeued", seconds)
        else:
            if code == 0:
                signature = client.command.signature()
                entry = Entry(job.peak, round(seconds, 3), client.position, signature=signature)
                self.history.learn(job.key, entry, may_be_cached=client.command.uses_a_cache)
            else:
                self.failures += 1
            if killed:
                self.tell(f"{name} was killed at {format_size(job.peak)}, though it ran alone")
            self._log(client, "finished" if code == 0 else "killed" if killed else "failed")
            if code == 0:
                self.observer.job_succeeded(client, (stdout, stderr) if is_whole else None)
            else:
                client.connection.send(launcher.DONE)
            self._forget(client)

    def _requeue(self, client: Client, ending: str, seconds: float) -> None:
        job = client.job
        self._log(client, ending)
        self.scheduler.requeue(job, alone=ending == "killed")
        self.history.learn_from_stop(job, seconds, client.position)
        client.queued = self.now()
        if not client.command.is_compiler:  # Only Bazel can give it a clean sandbox.
            if len(self._cut_short.get(job.key, ())) >= _MOST_RESTARTS:
                others = [*self.overhead.busy, *self.overhead.idle]
                raise NoRoom(f"{client.command.name} is stopped every time", others, self.budget)
            self.scheduler.remove(job)
            self.must_restart = f"{client.command.name} must run afresh"

    def _had_to_wait(self, job: Job) -> bool:
        return any(job.arrived < attempt.end <= job.started for attempt in self.record.attempts)

    def _log(self, client: Client, ending: str) -> None:
        job, command = client.job, client.command
        times = (round(moment, 3) for moment in (client.queued, job.started, self.now()))
        queued, start, end = times
        self.record.attempts.append(
            Attempt(
                command.name, job.key, command.kind, queued, start, end, job.need, job.peak, ending
            )
        )

    def _forget(self, client: Client) -> None:
        self.scheduler.remove(client.job)
        del self.clients[client.job], self._by_connection[client.connection]
