"""What each machine found when it verified a file. The records travel with dist/."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lce_build.sources.snapshot import Snapshot
from lce_build.system.errors import BuildError
from lce_build.system.files import write_atomically
from lce_build.system.revision import Revision
from lce_build.verify.report import Method, Report, report_as_json

FOLDER_NAME = "records"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Record:
    file: str
    sha256: str
    target: str
    method: Method
    host: str
    passed: bool
    built_from: Revision | None
    """The commit that was built, which only the machine that built the file knows."""
    path: Path = field(compare=False)
    builder: str | None = None
    """What made the file, such as cibuildwheel. Again only that machine knows."""


def write_record(
    folder: Path, report: Report, sources: Snapshot | None = None, builder: str | None = None
) -> None:
    """Records `report`, which is about a file in `folder` that was built from `sources`, if known.

    Each record has a name of its own, so that several machines' folders can be merged by copying.
    """
    record = {
        "version": _FORMAT_VERSION,
        **report_as_json(report),
        "built_from": asdict(sources.revision) if sources and sources.revision else None,
        "sources_sha256": sources and sources.digest,
        "builder": builder,
    }
    content, records = json.dumps(record, indent=2).encode() + b"\n", folder / FOLDER_NAME
    if not report.passed:
        # The usual name is taken by this host's next result, which must not erase a failure.
        lasting = f"{report.file}.failed-{report.host}-{report.sha256[:12]}.json"
        write_atomically(records / lasting, content)
    name = f"{report.file}.{'built' if sources else report.host}.json"
    write_atomically(records / name, content)


def read_records(folder: Path) -> list[Record]:
    """Reads the records of `folder`. One that is saved under two names counts once."""
    return list(dict.fromkeys(map(_read, sorted((folder / FOLDER_NAME).glob("*.json")))))


def failure_among(records: Iterable[Record], sha256: str) -> Record | None:
    """A record in which these bytes failed, whatever their file is called by now."""
    return next((each for each in records if each.sha256 == sha256 and not each.passed), None)


def _read(path: Path) -> Record:
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] != _FORMAT_VERSION:
            raise BuildError(f"{path} has format {fields['version']}. Upgrade lce-build.")
        origin = fields["built_from"]
        return Record(
            file=str(fields["file"]),
            sha256=str(fields["sha256"]),
            target=str(fields["target"]),
            method=Method(fields["method"]),
            host=str(fields["host"]),
            passed=fields["passed"] is True,
            built_from=(
                Revision(str(origin["commit"]), origin["modified"] is not False) if origin else None
            ),
            path=path,
            builder=str(fields["builder"]) if fields.get("builder") else None,
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        raise BuildError(f"{path} is damaged. Delete it, and verify its file again.") from None
