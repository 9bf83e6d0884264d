import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from lce_build.build.preflight import check_before_build
from lce_build.build.preflight.folders import BUILD, TEMPORARY, FolderFacts, judge_folder
from lce_build.governor.budget import Budget, Figure
from lce_build.system.errors import BuildError
from lce_build.system.units import GIB, MIB
from tests.pipeline.core.support import ROOT

pytestmark = pytest.mark.usefixtures("cache")


def budget(size):
    return Budget(Figure(size, "--memory"), Figure(2, "CPUs"), Figure(8 * GIB, "available"))


def test_a_new_folder_is_left_uncreated(here, capsys):
    check_before_build(here / "a" / "b", budget(GIB))
    assert not list(here.iterdir())
    assert "warning: memory" not in capsys.readouterr().err


def test_a_file_in_the_way_stops_the_build(here):
    (here / "a").touch()
    with pytest.raises(BuildError, match="Remove the file that is in its way"):
        check_before_build(here / "a" / "b", budget(GIB))


def test_a_refused_write_is_noticed_and_tidied(here):
    code = (
        "import pathlib, resource, sys; from lce_build.build.preflight import check_before_build\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))\n"
        "check_before_build(pathlib.Path(sys.argv[1]), None)"
    )
    command = [sys.executable, "-B", "-c", code, here]
    child = subprocess.run(command, cwd=ROOT / "build_tools", capture_output=True, text=True)
    assert "BuildError: cannot write in" in child.stderr
    assert not list(here.iterdir())


def test_lesser_trouble_only_warns(here, cache, monkeypatch, capsys):
    cache.touch()
    monkeypatch.setenv("TMPDIR", str(here / "gone"))
    check_before_build(here, budget(100 * MIB))
    warnings = capsys.readouterr().err
    for fix in ("Set LCE_BUILD_CACHE", "set TMPDIR", "Raise --memory"):
        assert fix in warnings


def refusal(number):
    return {"write_error": OSError(number, os.strerror(number))}


@pytest.mark.parametrize(
    ("purpose", "facts", "status", "words"),
    [
        (BUILD, refusal(errno.ENOSPC), "failed", "Free some space"),
        (BUILD, refusal(errno.EDQUOT), "failed", "Free some space"),
        (BUILD, refusal(errno.EROFS), "failed", "Make it writable"),
        (BUILD, {"free_bytes": GIB - 1}, "warning", "Free some space"),
        (BUILD, {"free_bytes": GIB, "free_files": 10}, "warning", "10 more files"),
        (BUILD, {"free_bytes": GIB, "is_in_memory": True}, "warning", "tmpfs"),
        (TEMPORARY, {"free_bytes": GIB, "is_in_memory": True}, "ok", "1024 MiB free"),
    ],
)
def test_judging_a_folder(purpose, facts, status, words):
    result = judge_folder(purpose, FolderFacts(Path("b"), **facts))
    assert result.status == status
    assert words in result.detail + result.fix
