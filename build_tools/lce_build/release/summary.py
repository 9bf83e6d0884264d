"""Summarizes a release and its builds in Markdown, for a CI job's page."""

from collections.abc import Sequence
from pathlib import Path

from lce_build.governor.record import BuildRecord, latest_record
from lce_build.publish.manifest_file import MANIFEST, Manifest, read_manifest
from lce_build.publish.markdown import file_table, plain, table
from lce_build.report.figures import peak_of
from lce_build.report.record_file import find_record, read_record
from lce_build.report.text import format_duration
from lce_build.system.units import format_size

_HEAVIEST_JOBS = 5


def summarize(dist: Path, builds: Sequence[Path]) -> str:
    """Summarizes the manifest in `dist` and the `builds`, which default to the most recent one."""
    records = [find_record(build) for build in builds]
    if not records and latest_record().is_file():
        records = [latest_record()]
    sections = [_release(read_manifest(dist))] if (dist / MANIFEST).is_file() else []
    sections += [_memory(read_record(path)) for path in records]
    return "\n\n".join(sections) or "There is no manifest, and no build was recorded."


def _release(manifest: Manifest) -> str:
    revision = manifest.revision
    origin = f"Commit {plain(revision.commit)}" if revision else "No commit"
    parts = [
        f"## {plain(manifest.project)} {plain(manifest.project_version)}",
        f"{origin}, with changes." if revision and revision.modified else f"{origin}.",
        file_table(manifest.files),
        table(["Tool", "Version"], manifest.tools.items()),
    ]
    return "\n\n".join(parts)


def _memory(record: BuildRecord) -> str:
    figures = {
        "Result": "succeeded" if record.succeeded else "not finished",
        "Time": format_duration(record.seconds),
        "Peak memory": format_size(peak_of(record)),
        "Budget": f"{format_size(record.budget_bytes)} ({record.budget_source})",
        "Jobs finished": str(sum(job.ending == "finished" for job in record.attempts)),
        "Requeues": str(sum(job.ending == "requeued" for job in record.attempts)),
    }
    heaviest = sorted(record.attempts, key=lambda job: -job.peak_bytes)[:_HEAVIEST_JOBS]
    rows = [
        (job.name, format_size(job.peak_bytes), format_duration(job.end - job.start), job.ending)
        for job in heaviest
    ]
    parts = [
        f"## Memory, with {plain(record.tool)}",
        table(list(figures), [list(figures.values())]),
    ]
    if rows:
        parts.append(table(["Heaviest jobs", "Peak memory", "Time", "Ending"], rows))
    return "\n\n".join(parts)
