"""The plan: an immutable description of a release, resolved once from release.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from lce_build.config.lce_build_source import LceBuildSource
from lce_build.config.version_source import VersionSource
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.pythons import Python
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.system.errors import UsageError, suggest
from lce_build.system.units import Size


class Compiler(Enum):
    """What Bazel and CMake build with, for the targets that have both."""

    GCC = "gcc"
    CLANG = "clang"


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    version_source: VersionSource


@dataclass(frozen=True)
class Distribution(Project):
    """A project with the metadata that pyproject.toml gives its wheels."""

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
    """A Bazel label, and the folder of the wheel that its file goes in."""

    label: str
    folder: str


@dataclass(frozen=True)
class Extension:
    """A Bazel label, and the dotted name by which its file is imported."""

    label: str
    module: str


@dataclass(frozen=True)
class VersionFile:
    """The place where a component's version is stated."""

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
class BazelPlatform:
    """What Bazel builds a target with, and the platform tags that the result may have."""

    label: str
    tags: str
    """Joined by dots, as in a wheel's name."""

    @classmethod
    def of(cls, target: Platform) -> "BazelPlatform":
        return cls(target.bazel_platform, ".".join(target.tags_from(target.oldest)))


@dataclass(frozen=True)
class BazelPlan:
    """The contents of wheels that Bazel builds, in place of the project's backend."""

    distribution: Distribution
    sources: tuple[str, ...]
    libraries: tuple[Library, ...]
    scripts: tuple[str, ...]
    components: tuple[Component, ...] = ()
    platforms: Mapping[str, BazelPlatform] = field(default_factory=dict)
    """For the targets that the project has a toolchain of its own for."""
    extensions: tuple[Extension, ...] = ()
    abi3: bool = False
    python: Python | None = None
    """The Python of one wheel with extension modules."""

    @property
    def labels(self) -> tuple[str, ...]:
        files: list[Library | Extension] = [*self.libraries, *self.extensions]
        return (*(each.label for each in files), *self.scripts)

    @property
    def is_abi3(self) -> bool:
        return self.abi3 and not (self.python and self.python.is_free_threaded)

    @property
    def python_tags(self) -> str:
        python = self.python
        return f"{python.tag}-{'abi3' if self.is_abi3 else python.abi}" if python else "py3-none"

    def platform(self, target: Platform) -> BazelPlatform:
        return self.platforms.get(target.name) or BazelPlatform.of(target)

    def file_name(self, target: Platform) -> str:
        return f"{self.distribution.stem}-{self.python_tags}-{self.platform(target).tags}.whl"


@dataclass(frozen=True)
class ProgramPlan:
    """A CMake executable that is released as a file of its own."""

    cmake_target: str
    files: Mapping[str, str]
    """Its file's name, for each target that has one."""
    test_arguments: tuple[str, ...] | None = None


@dataclass(frozen=True)
class LibraryPlan:
    """The archives of what CMake installs."""

    name: str
    skip: tuple[str, ...] = ()
    """The targets that have none."""
    example: str | None = None
    test_arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class VerifyPlan:
    known_answers: str
    threads: tuple[int, ...]
    timeout_seconds: float
    commands: tuple[tuple[str, ...], ...]
    requirements: str | None = None
    """The file that pins the wheel's dependencies."""
    benchmark: str | None = None
    benchmark_report: Path | None = None
    """Where the benchmark's output is added. Without this, it is not run."""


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
class Chain:
    """Jobs that build one target's files of one kind, each resuming from the one before."""

    target: str
    only: str
    runner: str
    time_limit: str


@dataclass(frozen=True)
class WorkflowPlan:
    builder: str = PLATFORMS["linux-x86_64"].runner
    verifiers: Mapping[str, str] = field(default_factory=dict)
    """The runner that verifies each target's files again on real hardware."""
    chains: tuple[Chain, ...] = ()
    dev_versions: bool = False
    """Whether a test release gets a version of its own."""
    runs_musl: bool = True
    """Whether every musl wheel is run in a container."""


@dataclass(frozen=True)
class Plan:
    """A project's release. Its paths are relative to `root`, with forward slashes."""

    root: Path
    dist: Path
    """It stays in the project when `root` is a snapshot."""
    project_section: Project | None = None
    targets: tuple[Platform, ...] = ()
    compiler: Compiler = Compiler.GCC
    wheels: WheelSettings | None = None
    wheel_builders: Mapping[str, str] = field(default_factory=dict)
    """The builder of each target for which release.yaml chooses one."""
    bazel: BazelPlan | None = None
    program: ProgramPlan | None = None
    library: LibraryPlan | None = None
    image: str | None = None
    """The name of the program's container image."""
    cmake_targets: tuple[str, ...] = ()
    cmake_options: Mapping[str, str] = field(default_factory=dict)
    verify_section: VerifyPlan | None = None
    build: BuildPlan = BuildPlan()
    publish: PublishPlan = PublishPlan()
    workflow: WorkflowPlan = field(default_factory=WorkflowPlan)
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
    def license_files(self) -> list[Path]:
        """Lists the project's licences: those of its wheels, or else the usual top-level files."""
        if self.bazel:
            return [self.root / name for name in self.bazel.distribution.license_files]
        usual = ("licen", "copying", "notice")
        files = (path for path in self.root.iterdir() if path.name.lower().startswith(usual))
        return sorted(filter(Path.is_file, files))

    def target(self, name: str) -> Platform:
        by_name = {target.name: target for target in self.targets}
        if name not in by_name:
            raise UsageError(f"release.yaml has no target '{name}'. {suggest(name, by_name)}")
        return by_name[name]
