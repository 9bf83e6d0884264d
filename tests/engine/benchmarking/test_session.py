"""`nox -s benchmark` on small models. No test looks at how long anything took."""

import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

from benchmarks.engine import ROOT, engines, on_board
from benchmarks.engine import __main__ as session
from benchmarks.engine.contenders import Peer, interleave
from benchmarks.engine.results import Series, read_results
from lce_build.platforms.host import host_name
from lce_build.system.errors import BuildError
from tests.engine.runtime.tflite_files import ModelWriter

MODEL = ROOT / "tests/models/residual.tflite"

# Speaks worker.py's protocol, and answers with its turn among all workers.
COUNTING_WORKER = """
echo '{"version": "1"}'; read _; echo '{}'
while read _; do echo >> "$0"; echo "{\\"seconds\\": $(wc -l < "$0")}"; done
"""


@pytest.fixture
def benchmark(engine_build, tmp_path, monkeypatch, capsys):
    """Returns the exit code, the output and the errors."""
    monkeypatch.delenv("LCE_ISA", raising=False)

    def run(*arguments):
        common = ["--build", engine_build, "--output", tmp_path, "--seconds=0.001"]
        try:
            code = session.main([str(it) for it in (*common, *arguments)])
        except SystemExit as refusal:
            code = refusal.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def wheel(engine_build, tmp_path):
    """Laid out like the real one, which takes minutes to build."""
    with zipfile.ZipFile(tmp_path / "lce_engine.whl", "w") as archive:
        for source in (ROOT / "larq_compute_engine").rglob("*.py"):
            archive.write(source, source.relative_to(ROOT))
        archive.write(engine_build / "liblce.so", "larq_compute_engine/lib/liblce.so")
        archive.write(engine_build / engines.PROGRAM, f"lce.data/scripts/{engines.PROGRAM}")
    return Path(archive.filename)


@pytest.mark.slow
def test_a_whole_run(benchmark, wheel, tmp_path):
    model = shutil.copy(MODEL, tmp_path / "my net.tflite")
    shutil.copy(MODEL.with_name("packed_chain.tflite"), tmp_path / "my net.large.tflite")
    options = ["--kernel-paths=Portable", "--rounds=2", "--scaling", "--wheel", wheel]
    code, out, errors = benchmark(model, *options, "--without=upstream,litert,openvino")
    assert code == 0, errors
    (result,) = read_results(tmp_path / "results.json").models
    assert [(it.label, len(it.seconds)) for it in result.series] == [
        ("lce-engine: portable, 1 thread", 2),
        ("wheel: portable, 1 thread", 2),
        ("lce-engine: portable, 1 thread, large", 2),
        ("limit: portable, 1 thread", 2),
    ]
    ours, _, large, _ = result.series
    assert ours.input_values != large.input_values
    assert 0 < ours.added_mib < ours.peak_mib
    assert 0 < ours.program.peak_mib < ours.peak_mib
    assert any("LceBconv2d" in step.op for step in ours.program.steps)
    assert result.binary_macs > 0 and result.other_macs > 0
    assert "The wheel's time over the CMake build's" in out
    assert "<h2>my net</h2>" in (tmp_path / "results.html").read_text()


def test_many_samples_in_one_call(benchmark, tmp_path):
    options = [
        "--threads=1,2",
        "--samples=16",
        "--rounds=1",
        "--without=upstream,litert,openvino,limit",
    ]
    code, out, errors = benchmark(MODEL, *options)
    assert code == 0, errors
    (result,) = read_results(tmp_path / "results.json").models
    many, one = (result.select("lce-engine", samples=count)[1] for count in (16, 1))
    assert many.input_values == 16 * one.input_values
    (line,) = (line for line in out.splitlines() if "one thread" in line and "samples" in line)
    assert "2 threads, 16 samples" in line


def test_litert_runs_the_float_version(benchmark, tmp_path, monkeypatch):
    monkeypatch.setattr(session, "python_of_peer", lambda peer: sys.executable)
    writer = ModelWriter()
    writer.op("RELU", [writer.input((1, 7))], [writer.output()])
    (tmp_path / "net.float.tflite").write_bytes(writer.bytes())
    model = shutil.copy(MODEL, tmp_path / "net.tflite")
    code, out, errors = benchmark(model, "--without=upstream,openvino,limit", "--rounds=1")
    assert code == 0, errors
    (litert,) = read_results(tmp_path / "results.json").models[0].select("litert")
    assert (litert.input_values, litert.version) == (7, metadata.version("ai-edge-litert"))
    assert "Speed-up over LiteRT" in out


def test_litert_that_cannot_run_a_model_says_why(benchmark, tmp_path, monkeypatch):
    monkeypatch.setattr(session, "python_of_peer", lambda peer: sys.executable)
    for name in ("net.tflite", "net.float.tflite"):
        shutil.copy(MODEL, tmp_path / name)
    code, _, errors = benchmark(tmp_path / "net.tflite", "--without=upstream,openvino,limit")
    assert code == 1
    assert "'litert: float, 1 thread' exited with code 1" in errors
    assert "unresolved custom op: Lce" in errors
    assert not (tmp_path / "results.json").exists()


def test_rounds_run_forwards_then_backwards(tmp_path):
    command = ["sh", "-c", COUNTING_WORKER, tmp_path / "turns"]
    peers = [Peer(Series(name, "", 1), command) for name in "abc"]
    assert list(interleave(peers, 3, 0.001)) == [1, 2, 3]
    assert [it.series.seconds for it in peers] == [[1, 6, 7], [2, 5, 8], [3, 4, 9]]


def test_a_crash_is_named():
    with pytest.raises(BuildError, match=r"'a: 1 thread' was killed by SIGKILL:\n    oh"):
        list(interleave([Peer(Series("a", "", 1), ["sh", "-c", "echo oh >&2; kill -9 $$"])], 1, 1))


def test_another_commit_is_exported_without_touching_the_checkout(tmp_path, monkeypatch, require):
    require(shutil.which("git"), "git")
    monkeypatch.setenv("LCE_BUILD_CACHE", str(tmp_path / "cache"))
    repository = tmp_path / "my repository"
    repository.mkdir()

    def git(*arguments):
        settings = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *settings, *arguments], cwd=repository, check=True)

    def files():
        return {path: path.read_bytes() for path in repository.rglob("*") if path.is_file()}

    git("init", "--quiet")
    for text in ("first", "second"):
        (repository / "kernel.cc").write_text(text)
        git("add", ".")
        git("commit", "--quiet", "--no-gpg-sign", "--message", text)
    (repository / "kernel.cc").write_text("uncommitted")
    before = files()
    copy = engines.export_commit(engines.find_commit("HEAD~", repository), repository)
    assert (copy / "kernel.cc").read_text() == "first"
    assert files() == before


def test_a_board_gets_its_targets_build(benchmark, sshd, engine_build, monkeypatch):
    asked = []
    monkeypatch.setenv("LCE_LIBRARY", "")  # So that the session's value is undone.
    monkeypatch.setattr(on_board, "build_cmake", lambda *it: asked.append(it[2]) or engine_build)
    code, _, errors = benchmark(MODEL, "--ssh=board", "--ssh-config", sshd.config)
    assert code == 0, errors
    assert asked == [host_name()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["QuikNet"], "Did you mean 'QuickNet'?"),
        (["absent.tflite"], "Check the path."),
        ([MODEL, "--scaling"], "--scaling needs"),
        ([MODEL, "--wheel", MODEL], "is not a wheel"),
        ([MODEL, "--wheel", MODEL.with_suffix(".npz")], "lacks liblce.so"),
        ([MODEL, "--build", MODEL.parent], "holds no liblce.so"),
        ([MODEL, "--against=--all"], "git knows no commit '--all'"),
        ([MODEL, "--against=HEAD", "--rounds=6"], "with --rounds under 7"),
        ([MODEL, "--threads=1,x"], "'x' is not a number from 1 to 256"),
        ([MODEL, "--seconds=nan"], "'nan' is not a number"),
        ([MODEL, "--without=keras"], "'keras' is none of upstream, litert, openvino, limit"),
        ([MODEL, "--ssh=board", "--scaling"], "do not apply to a board"),
        ([MODEL, "--count-instructions", "--threads=2"], "--threads does not apply"),
    ],
)
def test_bad_usage_is_refused(benchmark, arguments, message):
    code, out, errors = benchmark(*arguments)
    assert (code, out) == (2, "")
    assert message in errors


def test_an_unknown_kernel_path_is_refused(benchmark):
    code, _, errors = benchmark(MODEL, "--kernel-paths=avx3")
    assert code == 1
    assert "'avx3', which is not a kernel path" in errors
