"""The results as one HTML file, which needs no script and no network."""

from importlib.resources import files

from benchmarks.engine import tables
from benchmarks.engine.plots import plot_steps, plot_times
from benchmarks.engine.results import OURS, ModelResults, Results
from lce_build.report.text import escaped

_STYLE = "table { margin: 8px 0 20px; } h2 { font-size: 19px; } summary { margin: 8px 0; }"


def render_page(results: Results) -> str:
    style = files("lce_build.report").joinpath("page.css").read_text(encoding="utf-8")
    facts = "".join(
        f"<dt>{escaped(name)}</dt><dd>{escaped(fact)}</dd>" for name, fact in results.facts.items()
    )
    sections = "\n".join(_section(model, results) for model in results.models)
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"<title>Engine benchmark</title><style>{style}{_STYLE}</style></head>\n"
        f'<body><h1>Engine benchmark</h1><dl class="facts">{facts}</dl>\n{sections}</body></html>\n'
    )


def _section(model: ModelResults, results: Results) -> str:
    parts = [
        f'<h2>{escaped(model.name)}</h2><p class="note">{tables.summary(model)}</p>',
        _table(tables.ratios(model, results)),
        plot_times(model),
        _table(tables.times(model)),
        _table(tables.programs(model)),
    ]
    parts += [
        f"<details{' open' * (index == 0)}><summary>Time per op: {escaped(it.setting)}</summary>"
        f"{plot_steps(it.program)}{_table(tables.ops(it.setting, it.program))}</details>"
        for index, it in enumerate(model.select(OURS))
        if it.program
    ]
    return f"<section>{''.join(parts)}</section>"


def _table(table: tables.Table) -> str:
    if not table.rows:
        return ""
    headings = [escaped(heading) for heading in table.headings]
    head = "".join(f'<th scope="col">{heading}</th>' for heading in headings)
    body = ""
    for name, *values in table.rows:
        cells = zip(headings[1:], map(escaped, values), strict=True)
        body += f'<tr><th scope="row">{escaped(name)}</th>'
        body += "".join(f'<td data-heading="{h}">{value}</td>' for h, value in cells) + "</tr>"
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
