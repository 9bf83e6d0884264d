import argparse
import gzip
import io
import json
import random
import sys
import tracemalloc
import zipfile
from itertools import chain, repeat

import pytest

from lce_build.cli import explain as command
from lce_build.explain.root_cause import root_cause

LINE = "virtual memory exhausted: Cannot allocate memory"
LOG = f"start\r\n10%\r20%\r{LINE}\r\nend\r\n"


def run(*argv):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args(argv))


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda log: zipped({"job.txt": log})])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_encodings_and_containers(explain, encoding, pack):
    found = explain(pack(LOG.encode(encoding)))
    assert (found.line, found.line_number) == (LINE, 2)


@pytest.mark.parametrize(
    "prefix",
    [
        "\ufeff2026-01-02T03:04:05.1234567Z ##[error]",
        "build (linux)\tRun make\t2026-01-02T03:04:05.1234567Z ",
        "2026-01-02T03:04:05.123456Z 01E \x1b[0K\x1b[31;1m",
        "[2026-01-02T03:04:05.123Z] ",
        "03:04:05  12>",
        "#8 12.34 ",
        "#8 12.34       = note: ",
        "  cargo:warning=",
        "      ",
        "  │ ",
        "npm ERR! ",
        "[  12s] ",
    ],
)
def test_what_ci_and_wrappers_add_is_removed(explain, prefix):
    assert explain(prefix + LINE).line == LINE


def test_no_break_spaces_are_spaces(explain):
    assert explain(LINE.replace(" ", "\xa0")).line == LINE


def test_a_zip_names_the_failed_job(explain):
    logs = {"b/2_make.txt": LINE, "0_a.txt": "error: cancelled", "1_b.txt": LOG}
    assert explain(zipped(logs)).member == "1_b.txt"


@pytest.mark.slow
def test_chunk_boundaries_never_change_the_verdict():
    rng = random.Random(1)
    rows = [b"ok", b"", b"\xff\x1b[1m", b"Killed", b"a.c:1:1: error: x", b"  ^", LINE.encode()]
    rows += [
        b"CMake Error:",
        b"  A",
        b"-- Configuring done",
        b"FAILED: a",
        b"armv7",
        b"curl: (6) a",
    ]
    for _ in range(500):
        log = b"".join(rng.choice(rows) + rng.choice([b"\n", b"\r\n", b"\r"]) for _ in range(20))
        size = rng.randint(1, 30)
        pieces = [log[start : start + size] for start in range(0, len(log), size)]
        assert root_cause(pieces) == root_cause([log])


def test_an_enormous_line_takes_constant_memory():
    tracemalloc.start()
    found = root_cause(chain(repeat(b"x " * 2**16, 400), [b"ld: No space left on device"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.line.endswith("No space left on device")
    assert peak < 4 * 2**20


def test_the_quoted_line_is_safe(explain):
    secrets = f"https://me:hunter2@example.test/?sig=hunter2 TOKEN=hunter2 ghp_{'hunter2' * 5}"
    line = explain(f"error: \x07\u202e{secrets} {'word ' * 200}: No space left on device").line
    assert "hunter2" not in line
    assert line.isprintable()
    assert len(line) <= 400


def test_json_from_standard_input(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(LOG.encode())))
    assert run("-", "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["version"], found["kind"], found["line"]) == (1, "out-of-memory", LINE)
    assert [other["kind"] for other in found["alternatives"]] == ["address-space"]


def test_text_gives_the_whole_message_and_the_other_causes(tmp_path, capsys):
    (tmp_path / "log").write_text("CMake Error at a.txt:1 (message):\n  Zork was\n  not found\n")
    assert run(str(tmp_path / "log")) == 0
    rows = capsys.readouterr().out.splitlines()
    assert rows[1:3] == ["  line 2: Zork was", "    not found"]
    assert [row.split(":")[0] for row in (rows[0], rows[5])] == ["dependency-missing", "  unknown"]


def test_the_continuation_is_safe(explain):
    found = explain(
        "ERROR    HTTPError: 400 Bad Request from https://a\n  TOKEN=hunter2 \x07is bad"
    )
    assert found.continuation.endswith(" is bad")
    assert "hunter2" not in found.continuation


def test_an_empty_log_is_unknown(tmp_path, capsys):
    (tmp_path / "log").touch()
    assert run(str(tmp_path / "log")) == 0
    assert capsys.readouterr().out.startswith("unknown: No line")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Give the path of a log file"),
        (gzip.compress(LOG.encode(), mtime=0)[:20], "Download it again"),
        (b"PK\x03\x04", "Download it again"),
        (zipped({}), "the archive is empty"),
        (b"\xfd7zXZ\0", "compressed with xz"),
    ],
)
def test_an_unreadable_log_exits_2(tmp_path, capsys, content, message):
    if content:
        (tmp_path / "log").write_bytes(content)
    assert run(str(tmp_path / "log")) == 2
    assert message in capsys.readouterr().err
