"""Finds, reads and validates a build's record."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from lce_build.governor.record import FORMAT_VERSION, Attempt, BuildRecord, latest_record, record_of
from lce_build.system.errors import UsageError

_KINDS = ("compile", "link", "action")
_ENDINGS = ("finished", "failed", "requeued", "killed", "interrupted")
_LARGEST_NUMBER = 2**63
_HOW_TO_RECORD = "Build with `lce-build run -- COMMAND`, `lce-build cmake` or `lce-build bazel`"


class _Damaged(Exception):
    """A field of the record is missing or invalid. The message names it."""


def find_record(given: Path | None) -> Path:
    if given is None:
        path, problem = latest_record(), "no build has been recorded yet"
    elif given.is_dir():
        path, problem = record_of(given), f"{given} holds no record of a build"
    else:
        path, problem = given, f"{given} {'is not a file' if given.exists() else 'does not exist'}"
    if not path.is_file():
        raise UsageError(f"{problem}. {_HOW_TO_RECORD}, or name another build folder or record.")
    return path


def read_record(path: Path) -> BuildRecord:
    foreign = UsageError(
        f"{path} is not the record of a build. Name a build folder, or its {record_of(Path())}."
    )
    try:
        with path.open("rb") as file:
            opening = file.read(4096)
            # A huge log is refused unread. The bytes stripped are of BOMs, UTF-16 and spaces.
            if opening and not opening.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{"):
                raise foreign
            document = json.loads(opening + file.read())
        if not isinstance(document, dict) or "format_version" not in document:
            raise foreign
        version = _number(document["format_version"], "format_version", least=1)
        if version > FORMAT_VERSION:
            raise UsageError(
                f"{path} has format version {version}, and this lce-build reads up to "
                f"{FORMAT_VERSION}. Upgrade lce-build."
            )
        if not {"attempts", "samples", "budget_bytes"} & document.keys():
            raise foreign
        return _record(_Fields(document, ""))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check its permissions.") from None
    except (ValueError, RecursionError):
        problem = "it is not complete, valid JSON"
    except _Damaged as damage:
        problem = str(damage)
    raise UsageError(f"{path} is damaged: {problem}. Build again to get a new record.")


class _Fields:
    def __init__(self, value: object, where: str) -> None:
        if not isinstance(value, dict):
            raise _Damaged(f"{where.rstrip('.')} is not an object")
        self._values, self._where = value, where

    def of_type(self, key: str, kind: type, description: str) -> Any:
        if key not in self._values:
            raise _Damaged(f"{self._where}{key} is missing")
        if not isinstance(self._values[key], kind):
            raise _Damaged(f"{self._where}{key} is not {description}")
        return self._values[key]

    def text(self, key: str, choices: tuple[str, ...] = ()) -> str:
        value: str = self.of_type(key, str, "text")
        if choices and value not in choices:
            raise _Damaged(f"{self._where}{key} is none of {', '.join(choices)}")
        return value

    def number(self, key: str, *, least: float = 0) -> float:
        return _number(self.of_type(key, object, "a number"), self._where + key, least=least)


def _number(value: object, where: str, *, least: float = 0) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        raise _Damaged(f"{where} is not a number")
    if not least <= value <= _LARGEST_NUMBER:  # NaN fails this too.
        raise _Damaged(f"{where} is out of range")
    return value


def _record(fields: _Fields) -> BuildRecord:
    try:
        started = datetime.fromisoformat(fields.text("started").replace("Z", "+00:00"))
    except ValueError:
        raise _Damaged("started is not a date and time") from None
    attempts = enumerate(fields.of_type("attempts", list, "a list"))
    samples = enumerate(fields.of_type("samples", list, "a list"))
    return BuildRecord(
        project=fields.text("project"),
        tool=fields.text("tool"),
        started=started.isoformat(),
        budget_bytes=int(fields.number("budget_bytes")),
        budget_source=fields.text("budget_source"),
        jobs=int(fields.number("jobs", least=1)),
        jobs_source=fields.text("jobs_source"),
        seconds=fields.number("seconds"),
        succeeded=fields.of_type("succeeded", bool, "true or false"),
        attempts=[_attempt(_Fields(each, f"attempts[{index}].")) for index, each in attempts],
        samples=sorted(_sample(each, f"samples[{index}]") for index, each in samples),
    )


def _attempt(fields: _Fields) -> Attempt:
    start = fields.number("start")
    return Attempt(
        name=fields.text("name"),
        output=fields.text("output"),
        kind=fields.text("kind", _KINDS),
        queued=fields.number("queued"),
        start=start,
        end=fields.number("end", least=start),
        predicted_bytes=int(fields.number("predicted_bytes")),
        peak_bytes=int(fields.number("peak_bytes")),
        ending=fields.text("ending", _ENDINGS),
    )


def _sample(value: object, where: str) -> tuple[float, int, int]:
    if not isinstance(value, list) or len(value) != 3:
        raise _Damaged(f"{where} is not three numbers")
    time, total, rest = (_number(each, where) for each in value)
    return time, int(total), int(min(rest, total))
