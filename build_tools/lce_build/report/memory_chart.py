"""Draws memory against the budget."""

import math

from lce_build.governor.record import BuildRecord
from lce_build.report.chart import frame, legend, percent, stretched, swatch
from lce_build.report.figures import thin_samples
from lce_build.system.units import GIB, MIB, format_size

_HEIGHT = 220
_COLUMNS = 600
_WIDTH = 2000
_MOST_TICKS = 5
_HEADROOM = 1.12


def render_memory(record: BuildRecord, span: float) -> str:
    if not record.samples:
        return '<p class="empty">This build ended before its memory was sampled.</p>'
    samples = thin_samples(record.samples, span, _COLUMNS)
    peak_time, peak, _ = max(samples, key=lambda sample: sample[1])
    top = max(peak, record.budget_bytes, MIB) * _HEADROOM

    def y_of(size: float) -> str:
        return f"{_HEIGHT * (1 - size / top):.1f}"

    def area(style: str, sizes: list[int]) -> str:
        xs = [round(time / span * _WIDTH) for time, _, _ in samples]
        points = " ".join(f"{x} {y_of(size)}" for x, size in zip(xs, sizes, strict=True))
        return f'<path class="{style}" d="M{xs[0]} {_HEIGHT} {points}V{_HEIGHT}z"/>'

    def level(style: str, size: float) -> str:
        return f'<line class="{style}" x2="100%" y1="{y_of(size)}" y2="{y_of(size)}"/>'

    shapes = "".join(
        f'{level("grid", size)}<text class="scale" x="-6" y="{y_of(size)}" dy="4">{label}</text>'
        for size, label in _size_ticks(top)
    )
    areas = area("compile", [total for _, total, _ in samples])
    areas += area("rest", [rest for _, _, rest in samples])
    shapes += stretched(areas, _WIDTH, _HEIGHT) + level("budget", record.budget_bytes)
    shapes += f'<circle class="peak" cx="{percent(peak_time, span)}" cy="{y_of(peak)}" r="4"/>'
    budget, highest = format_size(record.budget_bytes), format_size(peak)
    key = [
        (swatch("compile"), "Jobs"),
        (swatch("rest"), "The rest: build tool and governor"),
        ('<line class="budget" x2="24" y1="7" y2="7"/>', f"Budget, {budget}"),
        ('<circle class="peak" cx="12" cy="7" r="4"/>', f"Highest sample, {highest}"),
    ]
    description = f"Memory over time, reaching {highest} of a budget of {budget}"
    return legend(key) + frame(description, span, _HEIGHT, shapes)


def _size_ticks(top: float) -> list[tuple[int, str]]:
    step = max(MIB, 2 ** math.ceil(math.log2(top / _MOST_TICKS)))
    unit, name = (GIB, "GiB") if step >= GIB // 2 else (MIB, "MiB")
    return [(size, f"{size / unit:g} {name}" if size else "0") for size in range(0, int(top), step)]
