"""The options that `lce-build cmake`, `lce-build bazel` and the nox builds share."""

from dataclasses import dataclass
from pathlib import Path

from lce_build.governor.budget import Figure
from lce_build.system.units import Size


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
