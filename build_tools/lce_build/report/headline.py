"""The figures at the top of the page."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from lce_build.governor.record import BuildRecord
from lce_build.report.figures import JobAttempts, peak_of
from lce_build.report.text import counted, escaped, format_duration, split_path
from lce_build.system.units import format_size


def render_headline(record: BuildRecord, jobs: Sequence[JobAttempts]) -> str:
    busy = sum(attempt.end - attempt.start for attempt in record.attempts)
    counts = Counter({"compile": 0, "link": 0})
    counts.update(job.last.kind for job in jobs)
    kinds = ", ".join(counted(count, kind) for kind, count in counts.items())
    cards = [
        _result(record, jobs),
        _card("Time", format_duration(record.seconds), f"{format_duration(busy)} in all jobs"),
        _peak(record),
        _card("Jobs", f"{len(jobs):,}", kinds),
        _requeues(record),
    ]
    started = datetime.fromisoformat(record.started).isoformat(" ", "seconds")
    facts = {
        "Build": f"{record.project}, with {record.tool}",
        "Started": started,
        "Budget": f"{format_size(record.budget_bytes)} ({record.budget_source})",
        "Jobs at once": f"{record.jobs} ({record.jobs_source})",
    }
    rows = "".join(f"<dt>{name}</dt><dd>{escaped(text)}</dd>" for name, text in facts.items())
    return f'<dl class="cards">{"".join(cards)}</dl><dl class="facts">{rows}</dl>'


def _card(title: str, figure: str, note: str, tone: str = "plain") -> str:
    return f'<div><dt>{title}</dt><dd class="figure {tone}">{figure}</dd><dd>{note}</dd></div>'


def _result(record: BuildRecord, jobs: Sequence[JobAttempts]) -> str:
    if record.succeeded:
        return _card("Result", "Succeeded", "" if jobs else "nothing to do", "good")
    failed = [job.last for job in jobs if job.last.ending in {"failed", "killed"}]
    if not failed:
        return _card("Result", "Unfinished", "it stopped, though no job failed", "bad")
    name = escaped(split_path(min(failed, key=lambda attempt: attempt.end).name)[1])
    others = f" and {counted(len(failed) - 1, 'other')}" if failed[1:] else ""
    return _card("Result", "Failed", f"at {name}{others}", "bad")


def _peak(record: BuildRecord) -> str:
    peak, budget = peak_of(record), record.budget_bytes
    if not peak:
        return _card("Peak memory", "Unknown", "nothing was measured")
    if peak > budget or not budget:
        note = f"{format_size(peak - budget)} over the {format_size(budget)} budget"
        return _card("Peak memory", format_size(peak), note, "bad")
    note = f"{peak / budget:.0%} of the {format_size(budget)} budget"
    return _card("Peak memory", format_size(peak), note)


def _requeues(record: BuildRecord) -> str:
    requeued, killed = (
        [attempt.end - attempt.start for attempt in record.attempts if attempt.ending == ending]
        for ending in ("requeued", "killed")
    )
    notes = [f"cost {format_duration(sum(requeued))} of job time"] if requeued else []
    if killed:
        notes.append(f"{counted(len(killed), 'outside kill')} cost {format_duration(sum(killed))}")
    return _card("Requeues", f"{len(requeued):,}", "<br>".join(notes) or "no time lost")
