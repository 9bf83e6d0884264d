import argparse
import json
import os
import shutil
from pathlib import Path

import pytest

from lce_build.cli import report as command
from lce_build.governor.record import latest_record, record_of
from lce_build.report.record_file import read_record
from lce_build.system.errors import exit_code_of

from .support import Page, made_up_build

VERSION_1 = Path(__file__).with_name("record-v1.json")
DEFAULT_OUTPUT = Path("build-report.html")


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and returns its exit code and its errors."""
    monkeypatch.setenv("LCE_BUILD_CACHE", str(tmp_path / "caché folder"))
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        code = exit_code_of(lambda: command.run(parser.parse_args(list(map(str, arguments)))))
        return code, capsys.readouterr().err

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_opens(report, encoding):
    Path("record.json").write_text(VERSION_1.read_text("utf-8"), encoding)
    assert report("record.json") == (0, "")
    page = Page(DEFAULT_OUTPUT.read_text("utf-8"))
    assert page.after("Result", 2) == ["Failed", "at demo"]
    assert page.after("Time", 1) == ["12.5 s"]
    assert page.after("Peak memory", 2) == ["1000 MiB", "91% of the 1100 MiB budget"]
    assert page.after("Jobs", 2) == ["5", "3 compiles, 2 links"]
    assert page.after("Requeues", 3) == ["1", "cost 2.0 s of job time", "1 outside kill cost 1.0 s"]
    assert page.after("Budget", 1) == ["1100 MiB (--memory 1100MiB)"]
    assert page.after("Waited", 14)[6:] == [
        *("src/", "big.cc", "requeued", "650 MiB", "200 MiB", "4.0 s", "4.5 s", "src/")
    ]


def test_the_latest_build_or_a_folder(report):
    record = made_up_build(5, 2, 10)
    record.save(latest_record(), record_of(Path("Zoë's build")))
    assert read_record(latest_record()) == record
    assert report() == report("Zoë's build", "-o", "new folder/é.html") == (0, "")
    assert DEFAULT_OUTPUT.read_bytes() == Path("new folder/é.html").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "no build has been recorded"), (["."], "holds no record"), (["x"], "x does not exist")],
)
def test_no_record(report, arguments, words):
    code, error = report(*arguments)
    assert code == 2
    assert words in error


def test_bad_outputs(report):
    shutil.copy(VERSION_1, "record.json")
    Path("link").symlink_to("record.json")
    os.mkfifo("pipe")
    for output, code, words in [
        ("record.json", 2, "is the record being read"),
        ("link", 2, "is the record being read"),
        (".", 2, "not a plain file"),
        ("pipe", 2, "not a plain file"),
        ("record.json/page.html", 1, "cannot write"),
    ]:
        outcome = report("record.json", "-o", output)
        assert outcome[0] == code
        assert words in outcome[1]
    assert Path("record.json").read_bytes() == VERSION_1.read_bytes()


def changed(attempt=None, **fields):
    document = json.loads(VERSION_1.read_bytes())
    document["attempts"][1].update(attempt or {})
    return json.dumps({**document, **fields}).encode()


BAD_RECORDS = [
    (b"", "not complete, valid JSON"),
    (changed()[:500], "not complete, valid JSON"),
    (b'{"a":' * 100_000, "not complete, valid JSON"),
    (b'{"\xff": 1}', "not complete, valid JSON"),
    (b"<!DOCTYPE html>", "not the record of a build"),
    (b'{"version": 1}', "not the record of a build"),
    (b'{"format_version": 1, "files": {}}', "not the record of a build"),
    (b'{"format_version": 2}', "Upgrade lce-build"),
    (changed(format_version=True), "format_version is not a number"),
    (changed(started="today"), "started is not a date"),
    (changed(jobs=0), "jobs is out of range"),
    (changed(seconds=float("nan")), "seconds is out of range"),
    (changed(budget_bytes=10**400), "budget_bytes is out of range"),
    (changed(attempts=[3]), "attempts[0] is not an object"),
    (changed(attempts=[{}]), "attempts[0].start is missing"),
    (changed({"end": 0.5}), "attempts[1].end is out of range"),
    (changed({"name": None}), "attempts[1].name is not text"),
    (changed({"ending": "<b>"}), "attempts[1].ending is none of"),
    (changed(samples=[[1, 2]]), "samples[0] is not three numbers"),
]


@pytest.mark.parametrize(("content", "words"), BAD_RECORDS, ids=[it[1] for it in BAD_RECORDS])
def test_a_bad_record_leaves_the_old_page(report, content, words):
    Path("record.json").write_bytes(content)
    DEFAULT_OUTPUT.write_text("old")
    code, error = report("record.json")
    assert code == 2
    assert words in error
    assert DEFAULT_OUTPUT.read_text() == "old"
