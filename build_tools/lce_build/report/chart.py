"""The frame that both charts share.

Across, everything is placed in percent, so a chart fits any width without stretching its text.
"""

import math
from collections.abc import Sequence

_MOST_TICKS = 6
_ROUND_STEPS = {
    ("s", 1): (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30),
    ("min", 60): (1, 2, 5, 10, 15, 30),
    ("h", 3600): (1, 2, 3, 6, 12),
}


def percent(part: float, whole: float) -> str:
    return f"{round(100 * part / whole, 2):g}%"


def time_ticks(span: float) -> list[tuple[float, str]]:
    choices = [(*unit, step) for unit, steps in _ROUND_STEPS.items() for step in steps]
    choices.append(("d", 86400, math.ceil(span / 86400 / _MOST_TICKS)))
    name, seconds, step = next(row for row in choices if span / (row[1] * row[2]) <= _MOST_TICKS)
    amounts = [index * step for index in range(int(span / (seconds * step)) + 1)]
    return [(amount * seconds, f"{amount:g} {name}" if amount else "0") for amount in amounts]


def stretched(paths: str, width: int, height: float) -> str:
    """Returns an SVG element that scales `paths` to fill the chart."""
    return f'<svg viewBox="0 0 {width} {height:g}" preserveAspectRatio="none">{paths}</svg>'


def frame(description: str, span: float, height: float, shapes: str, overlay: str = "") -> str:
    ticks = [(percent(time, span), label) for time, label in time_ticks(span)]
    grid = "".join(f'<line class="grid" x1="{x}" x2="{x}" y2="100%"/>' for x, _ in ticks)
    axis = "".join(f'<text x="{x}" y="{height + 17:g}">{label}</text>' for x, label in ticks)
    return (
        f'<div class="chart"><svg width="100%" height="{height:g}" role="img" '
        f'aria-label="{description}">{grid}{shapes}<g class="axis">{axis}</g></svg>{overlay}</div>'
    )


def legend(entries: Sequence[tuple[str, str]]) -> str:
    """Draws a legend from pairs of shapes, 24 by 14 pixels, and their meaning."""
    items = "".join(
        f'<li><svg width="24" height="14" aria-hidden="true">{shapes}</svg>{meaning}</li>'
        for shapes, meaning in entries
    )
    return f'<ul class="legend">{items}</ul>'


def swatch(style: str) -> str:
    return f'<rect class="{style}" width="24" height="14" rx="2"/>'
