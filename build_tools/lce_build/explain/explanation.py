"""The diagnosis of a log, as JSON and as text."""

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
    DEPENDENCY_MISSING = "dependency-missing"
    DOWNLOAD_FAILED = "download-failed"
    TOOLCHAIN_TOO_OLD = "toolchain-too-old"
    COMPILER_CRASH = "compiler-crash"
    RESOURCE_LIMIT = "resource-limit"
    WHEEL_REPAIR = "wheel-repair"
    UPLOAD_REFUSED = "upload-refused"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Alternative:
    """Another cause that an ambiguous line may have."""

    kind: Kind
    cause: str
    remedy: str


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
    continuation: str | None = None
    """The rest of the message, if the tool spread it over the lines below."""
    alternatives: tuple[Alternative, ...] = ()
    """The less likely causes, in order."""

    @property
    def may_be_a_kill_for_memory(self) -> bool:
        """Whether memory is the cause, or an alternative to an unknown one such as `Killed: 9`."""
        others = self.alternatives if self.kind is Kind.UNKNOWN else ()
        return Kind.OUT_OF_MEMORY in (self.kind, *(other.kind for other in others))

    def as_json(self) -> dict[str, object]:
        others = [{**asdict(other), "kind": other.kind.value} for other in self.alternatives]
        plain = {"kind": self.kind.value, "alternatives": others}
        return {"version": _FORMAT_VERSION, **asdict(self), **plain}


def explanation_as_text(explanation: Explanation) -> str:
    rows = [f"{explanation.kind.value}: {explanation.cause}"]
    if explanation.line is not None:
        within = f" of {explanation.member}" if explanation.member else ""
        rows.append(f"  line {explanation.line_number}{within}: {explanation.line}")
    if explanation.continuation:
        rows.append(f"    {explanation.continuation}")
    rows.append(f"  remedy: {explanation.remedy}")
    if explanation.alternatives:
        rows.append("The line does not prove this. Its other likely causes, in order:")
    for other in explanation.alternatives:
        rows += [f"  {other.kind.value}: {other.cause}", f"    remedy: {other.remedy}"]
    return "\n".join(rows)
