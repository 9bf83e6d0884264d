"""Measures everything in the build's tree that is not a governed job."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from lce_build.governor import processes
from lce_build.governor.files_in_memory import FilesInMemory
from lce_build.system.units import MIB

_SCAN_SECONDS = 0.25
_NOTABLE_BYTES = 16 * MIB
# A process that has hardly used the CPU for this long is a daemon: no use waiting for it.
_IDLE_SECONDS = 60
_BUSY_CPU_SHARE = 0.05
_COMPILER = re.compile(r"cc1(plus|obj)?|lto1|(.*-)?clang(\+\+)?(-\d+)?|zig|cicc|(.*-)?ld(\.\w+)?")


@dataclass
class UngovernedProcess:
    """A process that the build tool runs without asking: a code generator, or a nested build."""

    pid: int
    name: str
    folder: str
    cpu_seconds: float
    last_busy: float
    used: int = 0

    @property
    def is_compiler(self) -> bool:
        return _COMPILER.fullmatch(self.name) is not None


class Overhead:
    def __init__(self, roots: Callable[[], list[int]], tool: int, in_memory: FilesInMemory) -> None:
        self.in_memory = in_memory
        self._least_fixed = math.inf
        self._roots, self._tool = roots, tool
        self._permanent: list[int] = []
        self._ungoverned: dict[int, UngovernedProcess] = {}
        self._next_scan = 0.0
        self._small_bytes = 0
        self.fixed = 0
        """Bytes in the governor, the tool, its server, launchers, idle daemons and tmpfs files."""
        self.busy: list[UngovernedProcess] = []
        """The ungoverned processes that are working, largest first."""
        self.idle: list[UngovernedProcess] = []

    @property
    def transient(self) -> int:
        return sum(process.used for process in self.busy)

    @property
    def growth(self) -> float:
        """How far the fixed part has grown since it was smallest."""
        return self.fixed - self._least_fixed

    @property
    def total(self) -> int:
        return self.fixed + self.transient

    def measure(self, now: float, launchers: frozenset[int], *, thorough: bool = False) -> None:
        """Updates the figures. Searches for new processes rarely, as that is slow under Bazel."""
        growing = any(now - process.last_busy < 1 for process in self.busy)
        if thorough or growing or now >= self._next_scan:
            self._scan(now, launchers)
            self._next_scan = now + _SCAN_SECONDS
        ungoverned = sorted(self._ungoverned.values(), key=lambda process: -process.used)
        self.busy = [process for process in ungoverned if now - process.last_busy < _IDLE_SECONDS]
        self.idle = [process for process in ungoverned if now - process.last_busy >= _IDLE_SECONDS]
        idle = sum(process.used for process in self.idle)
        self.fixed = self._small_bytes + idle + sum(map(processes.private_bytes, self._permanent))
        self.fixed += self.in_memory.measure()
        self._least_fixed = min(self._least_fixed, self.fixed)

    def _scan(self, now: float, launchers: frozenset[int]) -> None:
        roots = self._roots()
        self._permanent = [*roots, self._tool]
        tree = {usage.pid: usage for root in roots for usage in processes.walk(root, launchers)}
        # What lies between the tool and a launcher cannot end before that job does.
        scaffolding = set()
        for pid in launchers:
            while pid in tree and pid not in scaffolding:
                scaffolding.add(pid)
                pid = tree[pid].parent

        earlier, self._ungoverned, self._small_bytes = self._ungoverned, {}, 0
        for pid, usage in tree.items():
            if pid in self._permanent:
                continue
            if pid in scaffolding or usage.private < _NOTABLE_BYTES:
                self._small_bytes += usage.private
                continue
            name, folder, cpu_seconds = processes.describe(pid)
            process = self._ungoverned[pid] = UngovernedProcess(
                pid, name, folder, cpu_seconds, now, usage.private
            )
            known = earlier.get(pid)
            if known and cpu_seconds - known.cpu_seconds <= _BUSY_CPU_SHARE * (
                now - known.last_busy
            ):
                process.cpu_seconds, process.last_busy = known.cpu_seconds, known.last_busy
