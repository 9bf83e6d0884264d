"""One run of the build tool under a governor: the event loop."""

import math
import selectors
import socket
import time
from dataclasses import dataclass
from typing import BinaryIO

from lce_build.explain.log_file import explain_file
from lce_build.governor import processes
from lce_build.governor.control import Connection
from lce_build.governor.governor import KILLED, Governor
from lce_build.governor.progress import Progress
from lce_build.governor.shortfall import DoesNotFit, NoRoom, OverheadTooLarge
from lce_build.governor.watchdog import GRACE_SECONDS, ToolOutput
from lce_build.system.errors import TimeIsUp
from lce_build.system.process_tree import ProcessTree
from lce_build.system.units import format_size

# Bazel would discard an action whose outputs it has yet to collect.
_SETTLING_SECONDS = 0.5


@dataclass
class NeedsFewerJobs(Exception):
    """Asks for a restart of the build tool with `offered` commands at once."""

    offered: int
    reason: str


@dataclass
class ToolRun:
    tool: ProcessTree
    listener: socket.socket
    governor: Governor
    progress: Progress
    log: BinaryIO
    offered: int

    def __post_init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._reported_ungoverned = False

    def until_exit(self) -> int:
        output = ToolOutput(self.tool)
        self._selector.register(output, selectors.EVENT_READ)
        self._selector.register(self.listener, selectors.EVENT_READ)
        if wakeup_socket := self.governor.observer.wakeup_socket:
            self._selector.register(wakeup_socket, selectors.EVENT_READ)
        try:
            self._loop(output)
        except BaseException as ending:
            # First, or it would answer the launchers' leaving by starting more.
            self.tool.terminate_all()
            if isinstance(ending, TimeIsUp) and self.governor.observer.has_failed:
                return 1
            raise
        finally:
            self._dismiss_launchers()
        exit_code = self.tool.wait()
        if exit_code == 0:
            self.governor.custom_commands.finish()
        if exit_code != 0 and self.offered > 1 and self._was_killed(exit_code):
            processes.terminate([process.pid for process in self.governor.overhead.busy])
            fewer = max(1, min(self.offered, self.governor.budget.jobs.value) // 2)
            raise NeedsFewerJobs(fewer, "a part of the build that is not a governed job was killed")
        return exit_code

    def _was_killed(self, exit_code: int) -> bool:
        """Whether the tool, its server or a generator seems to have been killed for memory."""
        if self.governor.failures:
            return False
        return exit_code in KILLED or explain_file(self.log.name).may_be_a_kill_for_memory

    def _dismiss_launchers(self) -> None:
        """Waits for each to end its job and remove the output, which a next run may write anew."""
        connections = [key.data for key in self._selector.get_map().values() if key.data]
        for connection in connections:
            connection.dismiss()
        deadline = time.monotonic() + GRACE_SECONDS
        for connection in connections:
            connection.wait_until_gone(deadline)
            self._disconnect(connection)
        self._selector.close()

    def _loop(self, output: ToolOutput) -> None:
        polled, observer = -math.inf, self.governor.observer
        while True:
            ended = output.has_ended()
            next_poll = polled + self.governor.poll_interval()
            events = self._selector.select(0 if ended else max(0, next_poll - self.governor.now()))
            for key, _ in events:
                if key.data:
                    self._read_from(key.data)
                elif key.fileobj is self.listener:
                    endpoint, _ = self.listener.accept()
                    self._selector.register(endpoint, selectors.EVENT_READ, Connection(endpoint))
                elif key.fileobj is observer.wakeup_socket:
                    observer.on_wakeup()
                elif data := output.read():
                    self.log.write(data)
                    self.progress.show_output(data)
                else:
                    return
            if ended and not any(key.fileobj is output for key, _ in events):
                return
            if observer.has_wound_down(self.governor):
                raise TimeIsUp
            if self.governor.now() >= next_poll:
                polled = self.governor.now()
                self.governor.watch()
                self._check_ungoverned()
                self._restart_if_due()
                self.progress.update(self.governor)
            self.governor.admit()

    def _read_from(self, connection: Connection) -> None:
        messages = connection.receive()
        if messages is None:
            self._disconnect(connection)
        for message in messages or []:
            self.governor.receive(connection, message)

    def _disconnect(self, connection: Connection) -> None:
        self._selector.unregister(connection.endpoint)
        self.governor.disconnect(connection)
        connection.endpoint.close()

    def _restart_if_due(self) -> None:
        governor = self.governor
        if not governor.must_restart or governor.scheduler.running:
            return
        if governor.now() - governor.last_ending > _SETTLING_SECONDS:
            fewer = max(1, min(governor.budget.jobs.value, self.offered // 2))
            offered = fewer if governor.waits_are_too_long else self.offered
            raise NeedsFewerJobs(offered, governor.must_restart)

    def _check_ungoverned(self) -> None:
        governor = self.governor
        ungoverned, room = governor.overhead.busy, governor.room_alone
        if room <= 0 and governor.overhead.growth > governor.overhead.fixed / 2:
            raise OverheadTooLarge(governor.tool.name, governor.overhead, governor.budget)
        if room <= 0:
            name = f"{governor.tool.name} itself, with the governor,"
            raise DoesNotFit(name, "tool", governor.overhead.fixed, room, governor.budget)
        for process in ungoverned:
            if process.is_compiler and governor.tool.should_have_asked(process.folder):
                self._note_ungoverned(process.name, process.used)

        if governor.overhead.transient <= room:
            return
        self.tool.terminate_all()
        # The tool takes a while to stop them, and there is no while to spare.
        processes.terminate([process.pid for process in ungoverned])
        largest = ungoverned[0]
        if largest.used > room:
            raise DoesNotFit(largest.name, "other", largest.used, room, governor.budget)
        if self.offered == 1:
            raise NoRoom("one command is too many", ungoverned, governor.budget)
        used = format_size(governor.overhead.transient)
        if governor.custom_commands.learn_from_crowding(room):
            raise NeedsFewerJobs(self.offered, f"custom commands took {used}, and will take turns")
        fewer = min(self.offered - 1, max(1, int(room / 1.5 / largest.used)))
        raise NeedsFewerJobs(fewer, f"commands that cannot be governed one by one took {used}")

    def _note_ungoverned(self, name: str, used: int) -> None:
        governor = self.governor
        if not governor.arrivals:
            governor.history.ungoverned_bytes = max(governor.history.ungoverned_bytes, used)
            jobs = governor.budget.jobs.value
            if self.offered > jobs:
                raise NeedsFewerJobs(jobs, f"this toolchain's {name} cannot be governed job by job")
        elif not self._reported_ungoverned:
            self._reported_ungoverned = True
            governor.tell(f"{name} runs without asking; it is counted, but cannot be held back")
