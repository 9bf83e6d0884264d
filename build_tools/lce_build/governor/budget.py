"""Decides how much memory and how many jobs a build may use, and says where each came from."""

import math
import os
import sys
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

import psutil

from lce_build.governor import cgroups
from lce_build.system.units import Size, format_size

# The rest is for the kernel, the file cache and whatever else starts meanwhile.
_DEFAULT_SHARE = 0.9


@dataclass(frozen=True)
class Figure:
    value: int
    source: str


@dataclass(frozen=True)
class Resources:
    """The memory and CPUs that this process may use, within the limits of its cgroups."""

    total_memory: Figure
    available_memory: Figure
    cpus: Figure


@dataclass(frozen=True)
class Budget:
    memory: Figure
    jobs: Figure
    available: Figure

    def describe(self) -> str:
        lines = [
            f"Memory budget: {format_size(self.memory.value)} ({self.memory.source})",
            f"Jobs at once:  {self.jobs.value} ({self.jobs.source})",
        ]
        if self.memory.value > self.available.value:
            lines.append(
                f"warning: that is more than the {format_size(self.available.value)} "
                f"{self.available.source}, so jobs may be killed. Lower --memory."
            )
        return "\n".join(lines)


def inspect_machine(root: Path = Path("/")) -> Resources:
    """Measures the machine, reading /proc and the cgroups below `root`."""
    system = psutil.virtual_memory()
    totals = [Figure(system.total, "in this machine")]
    available = [Figure(system.available, "available in this machine")]
    for each in cgroups.memory_limits(root):
        totals.append(Figure(each.limit, f"in {each.file}"))
        source = f"left of the {format_size(each.limit)} in {each.file}"
        available.append(Figure(max(0, each.limit - each.used), source))

    cpus = [Figure(os.cpu_count() or 1, "CPUs in this machine")]
    if sys.platform == "linux":
        cpus.append(Figure(len(os.sched_getaffinity(0)), "CPUs in this process's affinity"))
    for quota in cgroups.cpu_quotas(root):
        cpus.append(Figure(math.ceil(quota.cpus), f"the quota of {quota.cpus:g} in {quota.file}"))
    return Resources(*(min(kind, key=attrgetter("value")) for kind in (totals, available, cpus)))


def resolve_budget(
    machine: Resources, memory: tuple[Size, str] | None, jobs: Figure | None, held: int = 0
) -> Budget:
    """Chooses the budget from the options given and what the machine has.

    `memory` is a size and the option that set it. `held` is what the build's processes already use.
    """
    available = Figure(machine.available_memory.value + held, machine.available_memory.source)
    if memory is None:
        source = f"{_DEFAULT_SHARE:.0%} of the {format_size(available.value)} {available.source}"
        chosen = Figure(int(available.value * _DEFAULT_SHARE), source)
    else:
        size, asker = memory
        total = machine.total_memory
        of_what = f" of the {format_size(total.value)} {total.source}" if size.is_share else ""
        chosen = Figure(size.bytes_of(total.value), f"{asker} {size.text}{of_what}")
    return Budget(chosen, jobs or machine.cpus, available)
