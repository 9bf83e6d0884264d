"""The verdict on a log, for programs and for people."""

from dataclasses import asdict, dataclass
from enum import Enum

_FORMAT_VERSION = 1


class Kind(str, Enum):
    OUT_OF_MEMORY = "out-of-memory"
    ADDRESS_SPACE = "address-space"
    DISK_FULL = "disk-full"
    TOOLCHAIN_MISSING = "toolchain-missing"
    PATH_TOO_LONG = "path-too-long"
    GLIBC_TOO_NEW = "glibc-too-new"
    ILLEGAL_INSTRUCTION = "illegal-instruction"
    CHECKSUM_MISMATCH = "checksum-mismatch"
    TRUNCATED_OBJECT = "truncated-object"
    TIMEOUT = "timeout"
    COMPILE_ERROR = "compile-error"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Explanation:
    kind: Kind
    cause: str
    line: str | None
    """The deciding line, safe to print. None if no line looks like a failure."""
    line_number: int | None
    remedy: str
    member: str | None = None
    """The file that holds the line, if the log is a zip archive."""

    def as_json(self) -> dict[str, object]:
        return {"version": _FORMAT_VERSION, **asdict(self), "kind": self.kind.value}


def explanation_as_text(explanation: Explanation) -> str:
    rows = [f"{explanation.kind.value}: {explanation.cause}"]
    if explanation.line is not None:
        within = f" of {explanation.member}" if explanation.member else ""
        rows.append(f"  line {explanation.line_number}{within}: {explanation.line}")
    rows.append(f"  remedy: {explanation.remedy}")
    return "\n".join(rows)
