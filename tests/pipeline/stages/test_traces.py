"""What the tracer sees of real commands, and what is concluded from it."""

import os
import shutil
import subprocess
import sys

import pytest

from lce_build.checkpoint.accesses import Unsavable, outputs_of, usage_of
from lce_build.checkpoint.evidence import CPU, MISSING, Evidence
from lce_build.checkpoint.tracing import can_trace, take_trace, traced

pytestmark = pytest.mark.slow


@pytest.fixture
def observe(require, tmp_path):
    """Runs a shell command in `build`, and returns its inputs and outputs."""
    require(can_trace(), "seccomp's notifications")
    (build := tmp_path / "build").mkdir()

    def run(script, **options):
        report, options = tmp_path / "report", {"stdin": subprocess.DEVNULL, **options}
        subprocess.run(traced(["sh", "-c", script], report), cwd=build, check=True, **options)
        usage = usage_of(take_trace(report), Evidence(), lambda _: False)
        outputs = outputs_of(usage, lambda path: build in path.parents, [build / "out"])
        return usage.inputs, [str(path.relative_to(build)) for path in outputs]

    return run


def python(code):
    return f'{sys.executable} -I -S -c "{code}"'


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (python("import ctypes; ctypes.CDLL(None).syscall(452, -100, b'x', 0, 0)"), "call 452"),
        (python("import socket; socket.socket()"), "uses the network"),
        ("cat /proc/uptime > out", "reads /proc/uptime"),
        ("cat /proc/self/cwd/../old > out", "reads /proc/self/cwd"),
        ("echo 1 1<> ../fifo", "a pipe, a socket or a device"),
        ("head -c1 /dev/full > out", "a pipe, a socket or a device"),
        ("rm ../old", "removes"),
        ("echo > ../new", "outside the build folder"),
        ("echo >> ../old; cat ../old > out", "outside the build folder"),
        ("echo >> log", "in place"),
        ("ln -s ../old link", "no plain file"),
    ],
)
def test_what_cannot_be_recorded_is_not_saved(observe, tmp_path, script, reason):
    (tmp_path / "old").write_text("1")
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(Unsavable, match=reason):
        observe(script)


def test_nor_is_a_job_that_is_handed_data(observe, tmp_path):
    with pytest.raises(Unsavable, match="handed the open file 0"):
        (tmp_path / "data").write_text("1")
        observe("cat > out", stdin=os.open(tmp_path / "data", os.O_RDONLY))
    read, write = os.pipe()
    with pytest.raises(Unsavable, match=f"handed the open file {read}"):
        observe(": > out", pass_fds=[read])
    os.close(write)


@pytest.mark.parametrize(
    "name",
    [
        *("terminfo/x", "gconv/x", "__pycache__/x.h", "__pycache__/x.cpython-311.pyc"),
        *(".ccache/x.h", "a/x.h", "tmp/x.h", "h/x.h", "run/x"),
    ],
)
def test_no_name_hides_a_file_even_beside_a_compilers_cache(observe, require, tmp_path, name):
    require(shutil.which("ccache"), "ccache")
    (file := tmp_path / name).parent.mkdir()
    file.write_text("int a;")
    inputs, outputs = observe(f"cat {file} > a.c; CCACHE_DIR={tmp_path} ccache cc -c a.c -o out")
    assert str(file) in inputs
    assert outputs == ["a.c", "out"]


@pytest.mark.parametrize(
    "script",
    [
        "cat /dev/null /proc/meminfo /proc/self/status /proc/filesystems > /dev/stdout",
        "head -c1 /dev/zero /dev/urandom; nproc; echo | cat /dev/stdin; bash -c 'cat <(echo)'",
        "echo >> ../log; mkdir own; ls own; rmdir own",
    ],
)
def test_what_says_nothing_of_the_result_is_no_obstacle(observe, script):
    inputs, outputs = observe(f"({script}) > /dev/null; : > out")
    assert outputs == ["out"]
    assert not [name for name in inputs if name.startswith(("/dev", "/proc", "/sys"))]


def test_absences_listings_links_loaders_and_the_cpu_are_inputs(observe, tmp_path):
    (tmp_path / "link").symlink_to("build")
    (script := tmp_path / "script").write_text("#!/usr/bin/env true\n")
    script.chmod(0o755)
    inputs, outputs = observe(
        "[ -e stamp ] || : > stamp; ls .. > ../link/out; rm -f gone; ../script -march=native"
    )
    assert sorted(outputs) == ["out", "stamp"]
    assert inputs[f"{tmp_path}/build/stamp"] == inputs[f"{tmp_path}/build/gone"] == MISSING
    assert inputs[f"{tmp_path}/build/../link"].startswith("build -> folder")
    assert inputs[f"{tmp_path}/"] != Evidence().state(f"{tmp_path}/build/")
    assert {CPU, "/usr/bin/env"} <= inputs.keys()
    assert any("/ld-" in name for name in inputs)


def test_a_listing_has_a_name_of_only_dots(observe, tmp_path):
    (folder := tmp_path / "listed").mkdir()
    (folder / "...").touch()
    inputs, _ = observe("ls -a ../listed > out")
    assert inputs[f"{folder}/"] == Evidence().state(f"{folder}/")


def test_a_tracer_within_another_reports_its_own_share(observe, tmp_path):
    inner = traced(["cat", str(tmp_path / "inner")], tmp_path / "trace")
    start = f"import subprocess; subprocess.run({inner}, start_new_session=True)"
    inputs, _ = observe(f"{python(start)}; [ -e {tmp_path}/outer ]; true")
    assert {f"{tmp_path}/inner", f"{tmp_path}/outer"} <= inputs.keys()
    own = take_trace(tmp_path / "trace")
    assert not own.remarks
    assert {f"{tmp_path}/inner", f"{tmp_path}/outer"} & own.accesses.keys() == {f"{tmp_path}/inner"}


def test_a_daemon_outlives_the_tracer_and_spoils_the_evidence(observe, tmp_path):
    gate, report = tmp_path / "gate", tmp_path / "report"
    script = f"(until [ -e {gate} ]; do sleep 0.02; done; echo alive) & exit 3"
    command = traced(["sh", "-c", script], report)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as tracer:
        assert tracer.wait() == 3
        gate.touch()
        assert tracer.stdout.read() == b"alive\n"
    assert take_trace(report).remarks == ["it leaves a process running"]
