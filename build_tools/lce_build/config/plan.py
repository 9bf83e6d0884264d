"""What to build and how to check it. A plan is resolved once, and never changes."""

from dataclasses import dataclass
from pathlib import Path

from lce_build.config.units import Size
from lce_build.errors import UsageError, suggest


@dataclass(frozen=True)
class Target:
    name: str
    bazel_platform: str
    wheel_platform: str
    """One or more platform tags, joined by dots as in a wheel's name."""
    program: str | None = None
    """The file name under which the plan's `cmake_program` is released for this target."""


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    metadata: bytes
    """The wheel's METADATA file."""
    entry_points: str
    """The wheel's entry_points.txt; empty if it needs none."""
    license_files: tuple[str, ...]

    @property
    def stem(self) -> str:
        return f"{self.name.replace('-', '_')}-{self.version}"


@dataclass(frozen=True)
class Library:
    label: str
    folder: str


@dataclass(frozen=True)
class WheelPlan:
    distribution: Distribution
    sources: tuple[str, ...]
    libraries: tuple[Library, ...]
    scripts: tuple[str, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        return (*(library.label for library in self.libraries), *self.scripts)

    def file_name(self, target: Target) -> str:
        return f"{self.distribution.stem}-py3-none-{target.wheel_platform}.whl"


@dataclass(frozen=True)
class VerifyPlan:
    known_answers: str
    threads: tuple[int, ...]
    timeout_seconds: float
    commands: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class BuildPlan:
    memory: Size | None = None
    jobs: int | None = None


@dataclass(frozen=True)
class Plan:
    """Paths within a plan are relative to `root`, with forward slashes."""

    root: Path
    targets: tuple[Target, ...]
    wheel: WheelPlan | None
    cmake_targets: tuple[str, ...]
    verify: VerifyPlan
    build: BuildPlan = BuildPlan()
    cmake_program: str | None = None
    """The CMake target that is released as a file of its own."""

    def artifacts(self, target: Target) -> tuple[str, ...]:
        """The names of the files that a release holds for `target`."""
        names = (self.wheel and self.wheel.file_name(target), target.program)
        return tuple(name for name in names if name)

    def target(self, name: str) -> Target:
        by_name = {target.name: target for target in self.targets}
        if name not in by_name:
            raise UsageError(f"release.yaml has no target '{name}'. {suggest(name, by_name)}")
        return by_name[name]
