"""What to build and how to check it. A plan is resolved once, and never changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lce_build.config.lce_build_source import LceBuildSource
from lce_build.config.version_source import VersionSource
from lce_build.config.wheel_settings import WheelSettings
from lce_build.system.errors import UsageError, suggest
from lce_build.system.units import Size


@dataclass(frozen=True)
class Target:
    name: str
    bazel_platform: str
    wheel_platform: str
    """One or more platform tags, joined by dots as in a wheel's name."""
    program: str | None = None
    """The file name under which the plan's `cmake_program` is released for this target."""


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    version_source: VersionSource


@dataclass(frozen=True)
class Distribution(Project):
    metadata: bytes
    """The wheel's METADATA file."""
    entry_points: str
    """The wheel's entry_points.txt; empty if it needs none."""
    license_files: tuple[str, ...]
    readme: str = ""
    """The file that the description comes from."""

    @property
    def stem(self) -> str:
        return f"{self.name.replace('-', '_')}-{self.version}"


@dataclass(frozen=True)
class Library:
    label: str
    folder: str


@dataclass(frozen=True)
class VersionFile:
    tool: str | None
    """The pinned tool that has the file, unless the project does."""
    file: str
    regex: str
    """Its groups, joined by dots, are the version."""


@dataclass(frozen=True)
class Component:
    """Code of another project that is linked into the wheels of `targets`."""

    name: str
    license: str
    purl: str
    version: str | VersionFile | None
    description: str | None
    targets: tuple[str, ...]


@dataclass(frozen=True)
class WheelPlan:
    distribution: Distribution
    sources: tuple[str, ...]
    libraries: tuple[Library, ...]
    scripts: tuple[str, ...]
    components: tuple[Component, ...] = ()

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
    requirements: str | None = None
    """The file that pins the wheel's dependencies."""


@dataclass(frozen=True)
class BuildPlan:
    memory: Size | None = None
    jobs: int | None = None


@dataclass(frozen=True)
class PublishPlan:
    repository: str | None = None
    api_url: str | None = None
    tag: str = "v{version}"
    sdists: tuple[str, ...] = ()
    """Folders that hold a pyproject.toml."""
    assets: tuple[str, ...] = ()
    """Files that the project puts in dist/ by its own means."""
    index: str | None = None
    index_listing: str | None = None
    sdist_requirements: str | None = None
    """The file that pins the sdists' build backends."""
    asset_patterns: tuple[str, ...] = ()
    """The entries of release.yaml's `assets` that have wildcards."""
    wheels_for: tuple[str, ...] = ()
    """Identifiers such as cp312-win_amd64. Each must be able to install one of the wheels."""


@dataclass(frozen=True)
class StagedLeg:
    """The target whose program is built on its own system, by a chain of jobs."""

    target: str
    runner: str
    time_limit: str


@dataclass(frozen=True)
class WorkflowPlan:
    builder: str
    verifiers: Mapping[str, str]
    """The runner that is the real thing, for each target that has one."""
    legs: tuple[StagedLeg, ...]
    """Those that are built in stages."""


@dataclass(frozen=True)
class Plan:
    """Paths within a plan are relative to `root`, with forward slashes."""

    root: Path
    targets: tuple[Target, ...]
    wheel: WheelPlan | None
    cmake_targets: tuple[str, ...]
    verify_section: VerifyPlan | None
    build: BuildPlan = BuildPlan()
    cmake_program: str | None = None
    """The CMake target that is released as a file of its own."""
    project_section: Project | None = None
    publish: PublishPlan = PublishPlan()
    workflow: WorkflowPlan | None = None
    wheels: WheelSettings = field(default_factory=WheelSettings)
    lce_build: LceBuildSource | None = None

    @property
    def verify(self) -> VerifyPlan:
        if self.verify_section is None:
            raise UsageError("release.yaml does not say how to verify. Add a `verify` section.")
        return self.verify_section

    @property
    def project(self) -> Project:
        if self.project_section is None:
            raise UsageError("release.yaml gives no name and version. Add a `project` section.")
        return self.project_section

    @property
    def tag(self) -> str:
        return self.publish.tag.format(version=self.project.version)

    @property
    def dist(self) -> Path:
        return self.root / "dist"

    def artifacts(self, target: Target) -> tuple[str, ...]:
        """The names of the files that a release holds for `target`."""
        names = (self.wheel and self.wheel.file_name(target), target.program)
        return tuple(name for name in names if name)

    def target(self, name: str) -> Target:
        by_name = {target.name: target for target in self.targets}
        if name not in by_name:
            raise UsageError(f"release.yaml has no target '{name}'. {suggest(name, by_name)}")
        return by_name[name]
