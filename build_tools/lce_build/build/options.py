"""The options that every build takes."""

from dataclasses import dataclass
from pathlib import Path

from lce_build.governor.budget import Figure, inspect_machine, resolve_budget
from lce_build.system.units import GIB, Size


@dataclass(frozen=True)
class BuildOptions:
    """The user's options for a governed build. None leaves a choice to the governor."""

    memory: tuple[Size, str] | None = None
    """The memory budget, and the option or variable that set it."""
    jobs: Figure | None = None
    history: Path | None = None
    remeasure: bool = False
    time_limit: float | None = None
    checkpoint: Path | None = None

    def spare_cpus(self) -> int:
        """Returns how many processes that are not governed fit beside a build: 0, or its jobs."""
        machine = inspect_machine()
        budget = resolve_budget(machine, self.memory, self.jobs)
        return budget.jobs.value if budget.memory.value >= (3 + machine.cpus.value) * GIB else 0
