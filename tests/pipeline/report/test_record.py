"""The counts in a build's record."""

from dataclasses import replace

import pytest

from tests.pipeline.report.support import made_up_build


@pytest.mark.parametrize(
    ("endings", "repeated"),
    [
        (["requeued", "killed", "finished"], 2),
        (["killed"], 0),
        (["finished", "failed", "finished"], 0),  # Meson's trials all write one file.
    ],
)
def test_only_a_job_that_was_cut_short_counts_as_repeated(endings, repeated):
    record = made_up_build(jobs=1, lanes=1, samples=1, setbacks=0)
    record.attempts = [replace(record.attempts[0], ending=ending) for ending in endings]
    assert record.repeated == repeated
