"""What one check found, as text and as JSON."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from lce_build.system.console import printable

Status = Literal["ok", "warning", "failed", "skipped"]

_FORMAT_VERSION = 1
_NAME_WIDTH = 18


@dataclass(frozen=True)
class Result:
    name: str
    status: Status
    detail: str
    fix: str = ""


def excused(result: Result, *, needed: bool) -> Result:
    """Turns a failure into a warning, unless the project needs what was checked."""
    if needed or result.status != "failed":
        return result
    return replace(result, status="warning", detail=f"not needed here, but {result.detail}")


def absent(name: str, detail: str, fix: str, *, needed: bool) -> Result:
    if needed:
        return Result(name, "failed", detail, fix)
    return Result(name, "skipped", f"{detail}, and nothing here needs it")


def all_passed(results: Sequence[Result]) -> bool:
    return all(result.status != "failed" for result in results)


def result_as_text(result: Result) -> str:
    status = "FAILED" if result.status == "failed" else result.status
    label = f"{status:7}  {result.name:{_NAME_WIDTH}}  "
    lines = result.detail.splitlines() + (f"Fix: {result.fix}".splitlines() if result.fix else [])
    return label + f"\n{' ' * len(label)}".join(lines)


def summary(results: Sequence[Result]) -> str:
    count = Counter(result.status for result in results)
    warnings = "1 warning" if count["warning"] == 1 else f"{count['warning']} warnings"
    return f"{count['ok']} ok, {warnings}, {count['failed']} failed, {count['skipped']} skipped."


def results_as_json(results: Sequence[Result]) -> dict[str, Any]:
    checks = [
        {
            "name": result.name,
            "status": result.status,
            "detail": printable(result.detail),
            "fix": printable(result.fix) or None,
        }
        for result in results
    ]
    return {"version": _FORMAT_VERSION, "passed": all_passed(results), "checks": checks}
