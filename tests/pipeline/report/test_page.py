from dataclasses import replace
from pathlib import Path

import pytest

from lce_build.report.chart import time_ticks
from lce_build.report.figures import assign_lanes, thin_samples
from lce_build.report.page import render_page
from lce_build.report.record_file import read_record
from lce_build.report.text import format_duration
from lce_build.system.units import GIB

from .support import Page, made_up_build


@pytest.fixture
def record():
    return read_record(Path(__file__).with_name("record-v1.json"))


def test_the_page_refers_to_nothing_outside(record):
    html = render_page(record)
    page = Page(html)
    ids = {f"#{it['id']}" for _, it in page.elements if "id" in it}
    assert {it[key] for _, it in page.elements for key in ("href", "src") if key in it} <= ids
    assert {rest.partition(")")[0] for rest in html.split("url(")[1:]} <= ids
    assert not page.all("script")


def test_each_ending_has_a_shape_of_its_own_where_it_ended(record):
    page = Page(render_page(record))
    shapes = {f"#{it['id']}": it["d"] for it in page.all("path") if "id" in it}
    marks = {it["href"]: it["x"] for it in page.all("use") if it["x"].endswith("%")}
    assert (marks["#mark-requeued"], marks["#mark-killed"]) == ("24%", "32%")
    assert len({shapes[name] for name in marks}) == 4


def test_names_are_only_text(record):
    plain = Page(render_page(record))
    name = '<img src=x>"&amp;\udce9\x1b'
    record.attempts = [replace(it, name=f"{name}/{name}") for it in record.attempts]
    record.project = record.tool = record.budget_source = record.jobs_source = name
    page = Page(render_page(record).encode().decode())
    assert page.elements == plain.elements
    assert r'<img src=x>"&amp;\udce9\x1b' in page.texts


@pytest.mark.parametrize("samples", [[], [(0, 0, 0)]])
def test_a_build_that_ran_no_jobs(record, samples):
    empty = replace(record, attempts=[], samples=samples, seconds=0, budget_bytes=0, succeeded=True)
    page = Page(render_page(empty))
    assert page.after("Result", 2) == ["Succeeded", "nothing to do"]
    assert page.after("Timeline", 1) == ["This build ran no compile or link."]
    assert not page.all("table")


@pytest.mark.parametrize("setbacks", [0.01, 0.5])
def test_a_huge_build_stays_small_and_keeps_its_spike(setbacks):
    record = made_up_build(20_000, 64, 86_000, setbacks)
    record.samples[43_211] = (record.samples[43_211][0], 40 * GIB, GIB)
    html = render_page(record)
    assert len(html) < 400_000
    page = Page(html)
    assert page.after("Jobs", 1) == ["20,000"]
    assert page.after("Peak memory", 2)[1] == "5.6 GiB over the 34.4 GiB budget"
    assert "Highest sample, 40.0 GiB" in page.texts


def test_lanes_never_overlap_and_are_reused():
    ends = {}
    for lane, attempt in assign_lanes(made_up_build(300, 7, 0).attempts):
        assert ends.get(lane, 0) <= attempt.start
        ends[lane] = attempt.end
    assert sorted(ends) == list(range(7))


def test_thinning_keeps_both_maxima():
    samples = [(0, 5, 4), (1, 9, 1), (2, 3, 2), (4, 2, 1)]
    assert thin_samples(samples, 4, 2) == [(1, 9, 4), (2, 3, 2)]


@pytest.mark.parametrize("span", [0.1, 26, 181, 86_400, 2.0**63])
def test_a_time_axis_has_a_few_ticks(span):
    assert 2 <= len(time_ticks(span)) <= 7


@pytest.mark.parametrize(
    ("seconds", "text"), [(59.94, "59.9 s"), (59.96, "1 min 0 s"), (3599.7, "1 h 0 min")]
)
def test_durations_carry(seconds, text):
    assert format_duration(seconds) == text
