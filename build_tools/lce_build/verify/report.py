"""The results of verification, as text and as JSON."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import Enum
from typing import Any

from lce_build.system.console import printable

_FORMAT_VERSION = 1
WARNING = "warning: "
_VERDICTS = {True: "ok", False: "FAILED", None: "NOT RUN"}


class Rejected(Exception):
    """A check failed. The message says why."""


class NotRun(Exception):
    """A check could not run here, and that is allowed. It neither passes nor fails."""


class Warned(Exception):
    """A check passed, but found something that a maintainer should know."""


class Method(str, Enum):
    """How far a file's code was put to the test, strongest first."""

    NATIVE = "native"
    EMULATED = "emulated"
    INSPECTED = "inspected"


@dataclass(frozen=True)
class Answer:
    """How close one model came to its known answer."""

    kernel_path: str
    threads: int
    model: str
    error: float | None
    """The distance from the known answer, or None if that is not a finite number."""
    passed: bool
    machine: str | None = None


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool | None
    """The verdict, or None if the check was not run."""
    detail: str
    machine: str | None = None
    """The emulator and CPU that ran the artifact's code, if this check ran any."""

    @property
    def is_noteworthy(self) -> bool:
        return self.passed is None or self.detail.startswith(WARNING)


@dataclass(frozen=True)
class Report:
    file: str
    sha256: str
    size: int
    target: str
    method: Method
    host: str
    """The machine that verified it, named as targets are."""
    checks: tuple[Check, ...]
    answers: tuple[Answer, ...]

    @property
    def passed(self) -> bool:
        return all(check.passed is not False for check in self.checks)

    def as_text(self) -> str:
        width = max(len(check.name) for check in self.checks)
        lines = [self.file]
        if self.sha256:
            lines[0] += f" ({self.size:,} bytes, SHA-256 {self.sha256})"
            lines.append(f"  {self.target}, {self.method.value} on {self.host}")
        for check in self.checks:
            label = f"  {_VERDICTS[check.passed]:7}  {check.name:{width}}  "
            lines.append(label + textwrap.indent(check.detail, " " * len(label)).lstrip())
        return "\n".join(lines)


def report_as_json(report: Report) -> dict[str, Any]:
    fields = {**asdict(report), "passed": report.passed}
    for check in fields["checks"]:
        check["detail"] = printable(check["detail"])
    return fields


def reports_as_json(reports: Sequence[Report]) -> dict[str, Any]:
    files = [report_as_json(report) for report in reports]
    return {"version": _FORMAT_VERSION, "passed": all(f["passed"] for f in files), "files": files}
