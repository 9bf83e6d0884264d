"""Puts the page together."""

from importlib.resources import files

from lce_build.governor.record import BuildRecord
from lce_build.report.figures import jobs_of, span_of
from lce_build.report.headline import render_headline
from lce_build.report.heaviest import render_heaviest
from lce_build.report.memory_chart import render_memory
from lce_build.report.text import escaped, split_path
from lce_build.report.timeline import render_timeline


def render_page(record: BuildRecord) -> str:
    jobs, span = jobs_of(record.attempts), span_of(record)
    sections = {"Timeline": render_timeline(record, span), "Memory": render_memory(record, span)}
    if jobs:
        sections["Heaviest files"] = render_heaviest(jobs)
    body = "\n".join(f"<section><h2>{name}</h2>{html}</section>" for name, html in sections.items())
    title = f"Build report: {escaped(split_path(record.project)[1])}"
    style = files("lce_build.report").joinpath("page.css").read_text(encoding="utf-8")
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<h1>{title}</h1>
{render_headline(record, jobs)}
{body}
</body>
</html>
"""
