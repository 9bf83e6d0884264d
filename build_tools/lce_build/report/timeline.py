"""Draws the jobs in lanes. Its size is bounded, however many there are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lce_build.governor.record import Attempt, BuildRecord
from lce_build.report.chart import frame, legend, percent, stretched, swatch
from lce_build.report.figures import assign_lanes
from lce_build.report.text import counted, escaped, format_duration, split_path
from lce_build.system.units import format_size

_MOST_SINGLE_BARS = 400
_COLUMNS = 600
_TALLEST_LANE = 36
_TALLEST_CHART = 512
_LOWEST_LABELLED_LANE = 16
_MARK_GRID = (50, 12)  # One mark of a kind to a cell, or they would bury the bars.

# In the order of painting.
_MEANINGS = {
    "compile": "Compile",
    "heavy": "Heavy compile",
    "link": "Link",
    "action": "Other action",
    "interrupted": "Interrupted",
    "requeued": "Requeued",
    "killed": "Killed from outside",
    "failed": "Failed",
}
_MARKS = {
    "interrupted": "M-4-4h8v8h-8z",
    "requeued": "M0-6 6 5H-6z",
    "killed": "M0-6.5 6.5 0 0 6.5-6.5 0z",
    "failed": "M-6-3.5-3.5-6 0-2.5 3.5-6 6-3.5 2.5 0 6 3.5 3.5 6 0 2.5-3.5 6-6 3.5-2.5 0z",
}


@dataclass(frozen=True)
class _Bar:
    lane: int
    attempt: Attempt
    style: str


def render_timeline(record: BuildRecord, span: float) -> str:
    if not record.attempts:
        return '<p class="empty">This build ran no compile or link.</p>'
    share = record.budget_bytes / record.jobs
    bars = [_Bar(lane, run, _style(run, share)) for lane, run in assign_lanes(record.attempts)]
    lanes = max(bar.lane for bar in bars) + 1
    pitch = min(_TALLEST_LANE, _TALLEST_CHART // lanes) or _TALLEST_CHART / lanes
    bars.sort(key=lambda bar: (bar.style not in _MARKS, bar.attempt.start - bar.attempt.end))
    single, merged = bars[:_MOST_SINGLE_BARS], bars[_MOST_SINGLE_BARS:]

    shapes = _merged_bars(merged, span, lanes, pitch)
    shapes += "".join(_single_bar(bar, span, pitch) for bar in reversed(single))
    shapes += _marks(bars, span, lanes, pitch)
    labels = "".join(_label(bar, span, pitch) for bar in single)
    description = f"{counted(len(bars), 'attempt')} on {counted(lanes, 'lane')}"
    note = f"{description}. Point at a bar for its figures."
    if merged:
        note = (
            f"{description}. Neighbours are merged, except for {len(single)} unfinished or long "
            "attempts: point at one for its figures."
        )
    styles = {bar.style for bar in bars}
    meanings = {**_MEANINGS, "heavy": f"Compile over {format_size(share)} (budget ÷ jobs at once)"}
    key = [
        (swatch(name) + _mark(name, "12", 7), meanings[name]) for name in meanings if name in styles
    ]
    chart = frame(description, span, lanes * pitch, shapes, labels)
    return f'{_definitions()}{legend(key)}{chart}<p class="note">{note}</p>'


def _style(attempt: Attempt, share: float) -> str:
    if attempt.ending != "finished":
        return attempt.ending
    return "heavy" if attempt.kind == "compile" and attempt.peak_bytes > share else attempt.kind


def _definitions() -> str:
    marks = "".join(f'<path id="mark-{name}" d="{path}"/>' for name, path in _MARKS.items())
    hatches = "".join(
        f'<pattern id="hatch-{name}" width="6" height="6" patternUnits="userSpaceOnUse" '
        f'patternTransform="rotate({45 * index})" fill="var(--{name})">'
        '<rect width="6" height="6" opacity=".25"/><rect width="2" height="6" opacity=".4"/>'
        "</pattern>"
        for index, name in enumerate(_MARKS)
    )
    return f'<svg class="definitions" aria-hidden="true"><defs>{marks}{hatches}</defs></svg>'


def _gap(pitch: float) -> float:
    return min(4, pitch // 6)


def _single_bar(bar: _Bar, span: float, pitch: float) -> str:
    attempt = bar.attempt
    seconds = attempt.end - attempt.start
    tip = (
        f"{escaped(attempt.name)}\n{attempt.kind}, {attempt.ending} after "
        f"{format_duration(seconds)}, peak {format_size(attempt.peak_bytes)}"
    )
    edged = " edged" if pitch >= _LOWEST_LABELLED_LANE and seconds > span / 300 else ""
    return (
        f'<rect class="{bar.style}{edged}" x="{percent(attempt.start, span)}" '
        f'y="{bar.lane * pitch:g}" width="{percent(max(seconds, span / 1000), span)}" '
        f'height="{pitch - _gap(pitch):g}"><title>{tip}</title></rect>'
    )


def _label(bar: _Bar, span: float, pitch: float) -> str:
    """Draws a bar's name in HTML, since SVG cannot shorten text to fit."""
    seconds = bar.attempt.end - bar.attempt.start
    if pitch < _LOWEST_LABELLED_LANE or seconds < span / 30:
        return ""
    place = (
        f"left:{percent(bar.attempt.start, span)};width:{percent(seconds, span)};"
        f"top:{bar.lane * pitch:g}px;line-height:{pitch - _gap(pitch):g}px"
    )
    name = escaped(split_path(bar.attempt.name)[1])
    return f'<div class="label on-{bar.style}" style="{place}"><span>{name}</span></div>'


def _merged_bars(bars: Sequence[_Bar], span: float, lanes: int, pitch: float) -> str:
    """Draws one path for each style, in which bars that touch are one stroke."""
    runs: dict[tuple[str, int], list[list[int]]] = defaultdict(list)
    for bar in sorted(bars, key=lambda bar: bar.attempt.start):
        left = min(_COLUMNS - 1, round(bar.attempt.start / span * _COLUMNS))
        right = max(left + 1, round(bar.attempt.end / span * _COLUMNS))
        row = runs[bar.style, int(bar.lane * pitch)]
        if row and left <= row[-1][1]:
            row[-1][1] = max(row[-1][1], right)
        else:
            row.append([left, right])
    strokes: dict[str, list[str]] = defaultdict(list)
    thickness = max(1, pitch - _gap(pitch))
    for (style, top), row in runs.items():
        strokes[style] += (f"M{left} {top + thickness / 2:g}H{right}" for left, right in row)
    paths = "".join(
        f'<path stroke="var(--{name})" stroke-width="{thickness:g}" d="{"".join(strokes[name])}"/>'
        for name in _MEANINGS
        if name in strokes
    )
    return stretched(paths, _COLUMNS, lanes * pitch) if paths else ""


def _marks(bars: Sequence[_Bar], span: float, lanes: int, pitch: float) -> str:
    """Draws a shape at the end of each unfinished attempt, which may be too short to hatch."""
    across, down = _MARK_GRID
    marks = []
    for style in _MARKS:
        ends = [(bar.attempt.end, bar.lane) for bar in bars if bar.style == style]
        if len(ends) > across:
            cells = {(int(end[0] / span * across), end[1] * down // lanes): end for end in ends}
            ends = list(cells.values())
        middle = (pitch - _gap(pitch)) / 2
        marks += [_mark(style, percent(end, span), lane * pitch + middle) for end, lane in ends]
    return "".join(marks)


def _mark(style: str, x: str, y: float) -> str:
    if style not in _MARKS:
        return ""
    return f'<use href="#mark-{style}" x="{x}" y="{y:g}" fill="var(--{style})"/>'
