"""What happened in one governed build, kept for `lce-build report`."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lce_build.system.cache import cache_folder
from lce_build.system.files import write_atomically

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Attempt:
    """One run of one job. Times are seconds since the build began."""

    name: str
    """The source file of a compile, or the output of a link."""
    output: str
    """The job's key, which all of its attempts share."""
    kind: str
    """One of "compile", "link" and, for any other of Bazel's, "action"."""
    queued: float
    start: float
    end: float
    predicted_bytes: int
    peak_bytes: int
    ending: str
    """One of "finished", "failed", "requeued" (by us), "killed" (from outside), "interrupted"."""


@dataclass
class BuildRecord:
    project: str
    tool: str
    started: str
    """The start time, in ISO 8601 with an offset."""
    budget_bytes: int
    budget_source: str
    jobs: int
    jobs_source: str
    seconds: float = 0
    succeeded: bool = False
    attempts: list[Attempt] = field(default_factory=list)
    samples: list[tuple[float, int, int]] = field(default_factory=list)
    """Memory over time: (seconds, total bytes, bytes outside jobs), at each interval's peak."""

    @property
    def repeated(self) -> int:
        """The number of attempts that were cut short and made again."""
        # Jobs may share an output without being the same, as Meson's trials do.
        last = {attempt.output: attempt for attempt in self.attempts}
        return sum(
            attempt.ending not in ("finished", "failed") and last[attempt.output] is not attempt
            for attempt in self.attempts
        )

    def save(self, *paths: Path) -> None:
        document = json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}).encode()
        for path in paths:
            write_atomically(path, document)


def record_of(build_folder: Path) -> Path:
    return build_folder / ".lce-build" / "record.json"


def latest_record() -> Path:
    """Returns the path of the record of this user's most recent build."""
    return cache_folder("records") / "latest.json"
