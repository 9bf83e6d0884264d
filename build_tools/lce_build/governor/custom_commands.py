"""Holds back the custom commands that history knows to be heavy, until each has room.

One cannot be stopped and run again as a job is: it may be several commands and redirections in one
shell. So that shell only asks before it begins, and its processes count as overhead from then on.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from lce_build.governor import launcher, processes
from lce_build.governor.control import Connection
from lce_build.governor.history import History
from lce_build.governor.overhead import UngovernedProcess
from lce_build.governor.scheduler import ESCALATION

GATE = ["true", "--lce-build-custom-command"]
"""The command that hook.cmake runs before each custom command, followed by its outputs."""
# Each restart must raise the predictions by this factor, so that there cannot be many.
_LEAST_RISE = 1.1


@dataclass
class _Command:
    key: str
    shell: int
    used: int = 0
    peak: int = 0


class CustomCommands:
    def __init__(self, history: History) -> None:
        self._history = history
        self._waiting: dict[Connection, _Command] = {}
        self._running: dict[int, _Command] = {}

    def arrive(self, connection: Connection, pid: int, outputs: list[str]) -> None:
        ancestors = processes.ancestors(pid)
        # Each part of a command asks, and so do those of a build that it runs.
        if not (outputs and ancestors) or self._running.keys() & ancestors:
            connection.send(launcher.PASS)
        elif self._need(command := _Command(outputs[0], ancestors[0])):
            self._waiting[connection] = command
        else:
            self._start(connection, command)

    def disconnect(self, connection: Connection) -> None:
        self._waiting.pop(connection, None)

    @property
    def are_running(self) -> bool:
        return bool(self._running)

    @property
    def promised(self) -> int:
        """The memory that the running commands and the next in line are still expected to take."""
        next_in_line = next(map(self._need, self._waiting.values()), 0)
        return next_in_line + self._growth_to_come()

    def admit(self, free: int, *, jobs_are_running: bool) -> None:
        for connection, command in list(self._waiting.items()):
            is_alone = not jobs_are_running and not any(map(self._need, self._running.values()))
            if self._need(command) > free - self._growth_to_come() and not is_alone:
                return
            self._start(connection, self._waiting.pop(connection))

    def measure(self, ungoverned: Iterable[UngovernedProcess]) -> None:
        for command in self._running.values():
            command.used = 0
        for process in ungoverned if self._running else ():
            for shell in self._running.keys() & {process.pid, *processes.ancestors(process.pid)}:
                self._running[shell].used += process.used
        for command in list(self._running.values()):
            command.peak = max(command.peak, command.used)
            if not processes.is_alive(command.shell):
                self._history.learn_custom(command.key, command.peak)
                del self._running[command.shell]

    def learn_from_crowding(self, room: int) -> bool:
        """Raises the predictions of the running commands. True if that will keep them apart."""
        heavy = [command for command in self._running.values() if command.used]
        if len(heavy) < 2:
            return False
        before = {command.key: self._need(command) for command in heavy}
        for command in heavy:
            need = max(before[command.key], int(command.peak * ESCALATION))
            self._history.learn_custom(command.key, need)
        return sum(map(self._need, heavy)) > max(room, sum(before.values()) * _LEAST_RISE)

    def finish(self) -> None:
        """Records the peaks of the commands that ended with the build."""
        self.measure(())

    def _start(self, connection: Connection, command: _Command) -> None:
        self._running[command.shell] = command
        connection.send(launcher.PASS)

    def _growth_to_come(self) -> int:
        return sum(max(0, self._need(command) - command.used) for command in self._running.values())

    def _need(self, command: _Command) -> int:
        return self._history.predict_custom(command.key)
