"""The wheels of one run, and the files through which their processes report on them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from lce_build.config.tool_lock import Lock
from lce_build.config.wheel_builds import WheelBuild
from lce_build.sources.snapshot import Snapshot
from lce_build.system.files import write_atomically


@dataclass(frozen=True)
class Result:
    wheel: str = ""
    """Its path. It is empty if the build failed, or the project does not support the Python."""
    failure: str = ""
    notes: tuple[str, ...] = ()
    inputs: dict[str, str] | None = None
    """In a stage, the state of each file that the build took from this machine, if known."""
    is_final: bool = False
    """Until then, an older Python's wheel may turn out to serve this Python too."""


@dataclass(frozen=True)
class Matrix:
    snapshot: Snapshot
    builds: tuple[WheelBuild, ...]
    lock: Lock
    scratch: Path
    logs: Path
    is_staged: bool

    def folder_of(self, build: WheelBuild) -> Path:
        return self.scratch / "results" / build.identifier

    def log_of(self, build: WheelBuild) -> Path:
        return self.logs / f"{build.identifier}.log"

    def result_of(self, build: WheelBuild) -> Result | None:
        if not (file := self.folder_of(build) / "result.json").exists():
            return None
        fields = json.loads(file.read_bytes())
        return Result(**{**fields, "notes": tuple(fields["notes"])})

    def final_result(self, build: WheelBuild) -> Result | None:
        return result if (result := self.result_of(build)) and result.is_final else None

    def report(self, build: WheelBuild, result: Result) -> None:
        write_atomically(self.folder_of(build) / "result.json", json.dumps(asdict(result)).encode())
