"""Collects the results of one file's checks as they run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

from lce_build.platforms.host import host_with_libc
from lce_build.system.console import Progress, step
from lce_build.system.disks import DiskError, describe, raise_if_disk_error
from lce_build.system.errors import BuildError
from lce_build.system.files import sha256_of
from lce_build.system.scratch import scratch_folder
from lce_build.verify.report import WARNING, Answer, Check, Method, NotRun, Rejected, Report, Warned

NO_TARGET = "unknown"

Checks = Mapping[str, Callable[[], str]]
"""Checks by name. Each returns what it found, or raises Rejected or NotRun."""


class _Described(Protocol):
    @property
    def description(self) -> str: ...


_Made = TypeVar("_Made", bound=_Described)


@dataclass
class Checklist:
    file: Path
    target: str
    scratch: Path
    progress: Progress
    sha256: str
    """The file's digest before the first check."""
    method: Method = Method.INSPECTED
    checks: list[Check] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)

    @property
    def has_failure(self) -> bool:
        return any(check.passed is False for check in self.checks)

    def run(self, name: str, check: Callable[[], str], machine: str | None = None) -> bool | None:
        self.progress.detail = f"checking {name}"
        try:
            result = Check(name, True, check(), machine)
        except Warned as warning:
            result = Check(name, True, f"{WARNING}{warning}", machine)
        except NotRun as reason:
            result = Check(name, None, str(reason), machine)
        except Exception as error:  # Libraries fail in many ways on an odd file.
            # A full disk says nothing of the file, even if the check took it for damage.
            for cause in (error, error.__context__):
                if isinstance(cause, OSError | DiskError):
                    raise_if_disk_error(cause)
            result = Check(name, False, reason_for(error), machine)
        self.checks.append(result)
        return result.passed

    def obtain(self, name: str, make: Callable[[], _Made]) -> _Made | None:
        """Runs a check that makes something for later checks, and returns that if it passes."""
        made = None

        def check() -> str:
            nonlocal made
            made = make()
            return made.description

        self.run(name, check)
        return made

    def run_in_order(self, checks: Checks) -> bool:
        """Runs checks until one fails, since each relies on those before it."""
        return all(self.run(name, check) is not False for name, check in checks.items())

    def report(self) -> Report:
        if sha256_of(self.file) != self.sha256:
            raise BuildError(f"{self.file} changed while it was checked. Verify it again.")
        return Report(
            file=self.file.name,
            sha256=self.sha256,
            size=self.file.stat().st_size,
            target=self.target,
            method=self.method,
            host=host_with_libc(),
            checks=tuple(self.checks),
            answers=tuple(self.answers),
        )


def reason_for(error: Exception) -> str:
    return str(error) if isinstance(error, Rejected) else describe(error)


def unverified(file: Path, error: Exception) -> Report:
    """Returns the failed report of a file whose checks could not be finished. It has no digest."""
    check = Check("file", False, reason_for(error))
    return Report(file.name, "", 0, NO_TARGET, Method.INSPECTED, host_with_libc(), (check,), ())


@contextmanager
def checking(file: Path, target: str) -> Iterator[Checklist]:
    with (
        step(f"Verifying {file.name}") as progress,
        scratch_folder() as scratch,
    ):
        yield Checklist(file, target, scratch, progress, sha256_of(file))
