"""The table of the files that took the most memory."""

from collections import Counter
from collections.abc import Sequence

from lce_build.report.chart import percent
from lce_build.report.figures import JobAttempts
from lce_build.report.text import counted, escaped, format_duration, split_path
from lce_build.system.units import format_size

_MOST_ROWS = 20


def render_heaviest(jobs: Sequence[JobAttempts]) -> str:
    """Draws the table of `jobs`, which must have the heaviest first."""
    headings = ("File", "Peak", "Predicted", "Time", "Waited")
    head = "".join(f'<th scope="col">{heading}</th>' for heading in headings)
    rows = "".join(_row(job, jobs[0].peak_bytes or 1) for job in jobs[:_MOST_ROWS])
    part = f"The top {_MOST_ROWS} of {counted(len(jobs), 'job')}. " if jobs[_MOST_ROWS:] else ""
    return (
        f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
        f'<p class="note">{part}The prediction is for the first attempt, and the time is of the '
        "last.</p>"
    )


def _row(job: JobAttempts, heaviest: int) -> str:
    folder, name = split_path(job.last.name)
    endings = Counter(attempt.ending for attempt in job.attempts if attempt.ending != "finished")
    tags = [f"{ending} {count} times" if count > 1 else ending for ending, count in endings.items()]
    if job.last.kind != "compile":
        tags.insert(0, job.last.kind)
    predicted = job.attempts[0].predicted_bytes
    cells = {
        "Peak": format_size(job.peak_bytes),
        "Predicted": format_size(predicted) if predicted else "none",
        "Time": format_duration(job.last.end - job.last.start),
        "Waited": format_duration(job.waited_seconds),
    }
    return (
        f'<tr><th scope="row"><span class="folder">{escaped(folder)}</span>{escaped(name)}'
        + "".join(f' <span class="tag">{tag}</span>' for tag in tags)
        + f'<div class="meter" style="width:{percent(job.peak_bytes, heaviest)}"></div></th>'
        + "".join(f'<td data-heading="{heading}">{text}</td>' for heading, text in cells.items())
        + "</tr>"
    )
