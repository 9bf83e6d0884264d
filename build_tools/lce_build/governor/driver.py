"""The protocol between the governor and a build system. build/drivers/ implements it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from lce_build.governor.commands import JobCommand
from lce_build.system.process import Command


@dataclass(frozen=True)
class Root:
    """A folder that a job uses, and that may be elsewhere in the next stage."""

    name: str
    path: Path
    takes_outputs: bool = False
    is_arbitrary: bool = False
    """Whether a tool has made its name up, so that a clean build could have had any other."""


class Server(Protocol):
    """The daemon that does a build tool's work."""

    @property
    def pid_file(self) -> Path: ...

    def pid(self) -> int | None:
        """Returns its pid if it is running now. Any command may find it dead, and start another."""

    def start(self, budget: int) -> None:
        """Makes sure that one is running, and that it knows the memory budget."""


class Driver(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def project(self) -> Path:
        """The top folder of the sources."""

    @property
    def folder(self) -> Path:
        """The build folder, which also holds the control folder."""

    @property
    def cwd(self) -> Path:
        """The folder to start the tool in, which for Bazel chooses the sources."""

    @property
    def work_folders(self) -> list[Path]:
        """The folders in which only this build writes."""

    @property
    def hooked(self) -> bool:
        """Whether jobs are expected to go through the launcher."""

    @property
    def sandboxed(self) -> bool:
        """Whether all jobs are Bazel's, which discards partial outputs itself."""

    @property
    def server(self) -> Server | None: ...

    def environment(self, jobs: int) -> Mapping[str, str]: ...

    def use_disk_cache(self) -> Path | None:
        """Turns on Bazel's disk cache and returns its folder, or None if no Bazel will run."""

    def command(self, offered: int) -> Command:
        """Returns the build command, which runs up to `offered` commands at once."""

    def job(self, arguments: list[str], cwd: Path) -> JobCommand | None:
        """Reads a command that came through the launcher. None if it is no part of the build."""

    def roots(self, job: JobCommand) -> list[Root]: ...

    def pending_jobs(self, keys: list[str]) -> Iterator[JobCommand]:
        """Yields the jobs among `keys` that this build is sure to run. This may be slow."""

    def should_have_asked(self, folder: str) -> bool:
        """Whether a compiler that runs in `folder` without asking shows that the hook failed."""
