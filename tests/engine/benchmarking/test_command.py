"""`lce benchmark`: here, through a real sshd, and through a stand-in for adb."""

import json
import os
import platform
import shutil
from pathlib import Path

import pytest

from benchmarks.engine import ROOT
from lce_build.config.release_file import read_plan

MODEL = ROOT / "tests/models/residual.tflite"
AWKWARD = '-it\'s a "model"; $(touch obeyed) é.tflite'

# It keeps the device's /data/local/tmp in $DEVICE, and notes the serial number there.
ADB = """#!/bin/sh
if [ "$1" = -s ]; then echo "$2" > "$DEVICE.serial"; shift 2; fi
case $1 in
  push) cat "$2" > "$3" ;;
  shell) sh -c "$(printf %s "$2" | sed "s|/data/local/tmp|$DEVICE|")" ;;
  *) exit 1 ;;
esac
"""


@pytest.fixture
def program(engine_build):
    return engine_build / "lce_benchmark_model"


@pytest.fixture
def adb_device(tmp_path, monkeypatch):
    for folder in ("bin", "device"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/adb").write_text(ADB)
    (tmp_path / "bin/adb").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("DEVICE", str(tmp_path / "device"))
    return tmp_path / "device"


@pytest.fixture(params=["ssh", "adb"])
def board(request):
    """The options that reach a board named `board`, and its folder for temporary files."""
    if request.param == "adb":
        return ["--adb", "board"], request.getfixturevalue("adb_device")
    sshd = request.getfixturevalue("sshd")
    return ["--ssh", "board", "--ssh-config", sshd.config], sshd.tmp


def test_a_summary_and_a_profile(lce_benchmark):
    options = ["--runs=3", "--threads=2", "--kernel-path=portable", "--profile"]
    code, out, _ = lce_benchmark(MODEL, *options)
    assert code == 0
    assert out.startswith(f"{MODEL}: portable, 2 threads, 3 timed\nMedian ")
    rows = [line.split() for line in out.partition("Share\n")[2].splitlines()]
    shares = [float(row[-1].rstrip("%")) for row in rows]
    assert any(row[0].startswith("LceBconv2d") for row in rows)
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(100, abs=0.05 * len(rows))


def test_input_shapes_reach_the_program(lce_benchmark):
    assert lce_benchmark(MODEL, "--runs=1", "--input-shapes=2,20,20,3")[0] == 0
    code, _, errors = lce_benchmark(MODEL, "--runs=1", "--input-shapes=2,20,20")
    assert code == 1
    assert "cannot take [2, 20, 20]" in errors


def test_a_board_runs_awkward_files_and_keeps_nothing(
    lce_benchmark, board, program, tmp_path, monkeypatch
):
    options, remote_tmp = board
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODEL, AWKWARD)
    shutil.copyfile(program, "the program's copy")  # Not executable, like a download.
    options += ["--program=the program's copy", "--kernel-path=portable", "--runs=2", "--profile"]
    code, out, errors = lce_benchmark(*options, "--json", "--", AWKWARD)
    assert (code, errors) == (0, "")
    result = json.loads(out)
    assert (result["graph"], result["board"]) == (AWKWARD, "board")
    assert (result["kernel_path"], result["inference"]["count"]) == ("portable", 2)
    assert result["ops"]
    assert not list(remote_tmp.iterdir())


def test_a_failure_on_a_board_is_explained_and_tidied(lce_benchmark, board, program):
    options, remote_tmp = board
    text = 'a\'; echo "$HOME"'
    code, _, errors = lce_benchmark(MODEL, *options, "--program", program, "--kernel-path", text)
    assert code == 1
    assert "on board: LCE_ISA is 'a';echo\"$home\"', which is not a kernel path" in errors
    assert not list(remote_tmp.iterdir())


def test_the_board_chooses_its_program(lce_benchmark, board, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = f"lce_benchmark_model_{platform.machine()}"
    code, _, errors = lce_benchmark(MODEL, *board[0])
    assert code == 1
    assert f"board needs {name}, which is neither in dist/ nor in this folder" in errors

    Path("dist").mkdir()
    shutil.copy(program, Path("dist", name))
    code, out, _ = lce_benchmark(MODEL, *board[0], "--runs=1")
    assert code == 0
    assert out.startswith(f"{MODEL} on board: ")


def test_boards_know_each_linux_program_of_a_release(lce_benchmark):
    from larq_compute_engine._cli.boards import PROGRAMS

    files = read_plan(ROOT / "release.yaml").program.files
    assert set(PROGRAMS.values()) == {files[name] for name in files if name.startswith("linux")}


def test_a_refused_login_gives_sshs_reason(lce_benchmark, sshd):
    code, _, errors = lce_benchmark(MODEL, "--ssh=stranger", "--ssh-config", sshd.config)
    assert code == 1
    assert "cannot reach stranger" in errors and "Permission denied" in errors


@pytest.mark.parametrize("serial", [[], ["R58 M1"]])
def test_adb_gets_a_serial_number_only_if_given(lce_benchmark, adb_device, program, serial):
    assert lce_benchmark(MODEL, "--program", program, "--runs=1", "--adb", *serial)[0] == 0
    noted = adb_device.with_suffix(".serial")
    assert (noted.read_text().splitlines() if noted.exists() else []) == serial


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([MODEL, "--ssh=-V"], "'-V' cannot name a board"),
        ([MODEL, "--ssh="], "'' cannot name a board"),
        ([MODEL, "--adb=-d"], "'-d' cannot name a board"),
        ([MODEL, "--adb"], "adb is not on PATH; install Android's platform tools"),
        ([MODEL, "--ssh-config=file"], "--ssh-config needs --ssh"),
        ([MODEL, "--program=/bin/true"], "printed no JSON of format 1"),
        (["absent.tflite"], "absent.tflite: No such file"),
        ([__file__], f"cannot time {__file__}"),
    ],
)
def test_bad_input_is_refused(lce_benchmark, monkeypatch, tmp_path, arguments, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    code, out, errors = lce_benchmark(*arguments)
    assert (code, out) == (1, "")
    assert message in errors
