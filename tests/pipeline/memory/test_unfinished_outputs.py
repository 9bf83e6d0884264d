"""A job that does not finish loses what it wrote, and nothing else."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lce_build.governor.commands import read_command
from lce_build.governor.journal import Journal

from .projects import ROOT


@pytest.fixture(params=["native", "python"])
def governed(request, require, tmp_path):
    """Runs a command under `lce-build run`, and returns the exit code."""
    require(shutil.which("gcc") and shutil.which("make"), "GCC and Make")
    environment = {
        **os.environ,
        "PYTHONPATH": str(ROOT / "build_tools"),
        "LCE_BUILD_CACHE": str(tmp_path / "cache"),
        "LCE_BUILD_LAUNCHER": request.param,
    }

    def run(*command):
        command = [sys.executable, "-m", "lce_build", "run", "--", *command]
        return subprocess.run(command, cwd=tmp_path, env=environment).returncode

    return run


def job(script, *arguments):
    """A command that has the launcher run a shell script as if it were a compiler."""
    return ["sh", "-c", '"$LCE_BUILD_LAUNCH" sh -c "$@"', "sh", script, "cc", *arguments]


@pytest.mark.slow
def test_a_source_that_is_named_as_the_output_is_kept(governed, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) {}\n")
    assert governed("gcc", "-o", "main.c", "main.c") == 1
    assert (tmp_path / "main.c").read_text() == "int main(void) {}\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "is_kept"), [("kill -9 $$", True), ("printf new > a.o; exit 1", False)]
)
def test_an_earlier_output_goes_only_if_the_job_wrote_it(governed, tmp_path, script, is_kept):
    (tmp_path / "a.o").write_text("old")
    os.utime(tmp_path / "a.o", (9, 9))
    assert governed(*job(script, "-o", "a.o")) == 1
    assert (tmp_path / "a.o").exists() == is_kept


@pytest.mark.slow
def test_make_rebuilds_an_object_whose_depfile_was_cut_short(governed, tmp_path):
    files = {"Makefile": "a.o: a.c\n\tfalse\n-include a.d\n", "a.d": "a.o: a.h\n"}
    for date, name in enumerate(["Makefile", "a.c", "a.d", "a.o", "a.h"], start=10):
        (tmp_path / name).write_text(files.get(name, "old"))
        os.utime(tmp_path / name, (date, date))
    assert governed(*job("printf a.o: > a.d; kill -9 $$", "-MMD", "-o", "a.o")) == 1
    assert not (tmp_path / "a.d").exists()
    assert (tmp_path / "a.o").read_text() == "old"
    assert subprocess.run(["make", "-q"], cwd=tmp_path).returncode == 1


@pytest.fixture
def journal_path(tmp_path):
    (tmp_path / ".lce-build").mkdir()
    return tmp_path / ".lce-build" / "journal"


def set_aside(journal_path):
    return sorted(path.read_text() for path in journal_path.parent.glob("unfinished/*"))


@pytest.mark.parametrize("is_killed", [True, False])
def test_the_journal_clears_only_what_unfinished_jobs_wrote(tmp_path, journal_path, is_killed):
    journal = Journal(journal_path)
    for name in ("untouched", "rewritten"):
        (tmp_path / name).write_text("old")
    for name in ("untouched", "rewritten", "new", "finished", "absent"):
        journal.began(tmp_path / name, None)
    for name in ("rewritten", "new", "finished"):
        (tmp_path / name).write_text(name)
    journal.ended(tmp_path / "finished", cut_short=False)
    if is_killed:
        Journal(journal_path).recover()
    else:
        journal.close()
    assert {path.name for path in tmp_path.iterdir()} == {".lce-build", "untouched", "finished"}
    # After a kill, the user may be the one who wrote them.
    assert set_aside(journal_path) == (["new", "rewritten"] if is_killed else [])


def test_a_journal_without_stamps_loses_nothing(tmp_path, journal_path):
    (tmp_path / "a.o").write_text("half")
    journal_path.write_text(json.dumps({"a.o": True}) + '\n{"b.o": tr')
    Journal(journal_path).recover()
    assert not (tmp_path / "a.o").exists()
    assert set_aside(journal_path) == ["half"]


@pytest.mark.parametrize(
    ("options", "output", "depfile"),
    [
        ("-o a.o", "a.o", None),
        ("-MMD -o sub/a.o", "sub/a.o", "sub/a.d"),
        ("-MD -MF a.o.d -o a.o", "a.o", "a.o.d"),
        ("-Wp,-MMD,.a.o.d -o a.o", "a.o", ".a.o.d"),
        ("-o /dev/stderr", None, None),
        ("-o -", None, None),
    ],
)
def test_the_files_that_a_command_writes(options, output, depfile):
    top = Path("/project")
    command = read_command(["cc", "-c", "a.c", *options.split()], top, top, top)
    assert (command.output, command.depfile) == (output and top / output, depfile and top / depfile)
