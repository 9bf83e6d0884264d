"""`lce-build bazel`, with real Bazel and the host toolchain that it configures itself."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from benchmarks.governor.stock_bazel import stock_bazel
from lce_build.config.tool_lock import read_lock
from lce_build.governor.processes import private_bytes
from lce_build.platforms.host import host_name
from lce_build.system.files import write_atomically
from lce_build.system.units import MIB

from .projects import ROOT, BazelProject, wait_until, wait_until_ended

pytestmark = [pytest.mark.slow, pytest.mark.extended]

# Heavy enough that the server's own growth decides nothing.
ROOM_MIB = 800
HEAVY = "take=500"
HOLD = """\
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
with open(sys.argv[1], "a") as output:
    print("began", end=" ", file=output, flush=True)
    held = [(b"x" * 2**21, time.sleep(0.005)) for _ in range(250)]
    while not os.path.exists(sys.argv[2]):
        time.sleep(0.05)
    output.write("ended")
"""
# It adopts orphans, and waits for none of them.
WITHOUT_REAPING = (
    "import ctypes, subprocess, sys; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0); "
    "subprocess.call(sys.argv[1:])"
)


@pytest.fixture(scope="module")
def workspace(require, tmp_path_factory):
    pinned = host_name() in read_lock(ROOT).tool("bazel").hosts
    require(pinned and shutil.which("gcc"), "GCC, on a machine that Bazel is pinned for")
    folder = tmp_path_factory.mktemp("bazel")
    with stock_bazel(folder / "tool", folder / "source") as environment:
        project = BazelProject(folder, {**environment, "LCE_BUILD_CACHE": str(folder / "cache")})
        project.output = folder / "tool" / "output"
        with (project.source / ".bazelrc").open("a") as settings:
            settings.write("test:ci --test_output=errors\n")
        project.add(a="").build(memory=f"{ROOM_MIB + 200}MiB")
        yield project


@pytest.fixture
def project(workspace):
    workspace.history.unlink(missing_ok=True)
    return workspace


def server_of(project):
    with suppress(FileNotFoundError, ValueError):
        return int((project.output / "server/server.pid.txt").read_text())


def write_files(folder, files):
    for name, text in files.items():
        write_atomically(folder / name, text.encode())


def tight_budget(project):
    return f"{private_bytes(server_of(project)) // MIB + ROOM_MIB}MiB"


def test_governs_each_action_and_tells_the_server_the_budget(project):
    project.add_rivals(HEAVY).build(memory=tight_budget(project))
    assert list(project.repeated().values()) == [["requeued", "finished"]]
    record = project.record()
    assert max(total for _, total, _ in record["samples"]) <= record["budget_bytes"]
    assert max(outside for _, _, outside in record["samples"]) > 100 * MIB  # The server counts.

    server = psutil.Process(server_of(project))
    assert any(word.startswith("-XX:MaxRAM=1") for word in server.cmdline())

    assert "1 process: 1 internal." in project.build("--jobs=1", memory=f"{ROOM_MIB + 300}MiB")
    assert server_of(project) == server.pid


def test_bazels_own_jobs_flag_is_refused(project):
    assert "Put yours before the `--`" in project.build(passing=["--jobs=9"], expect=2)


def test_a_compile_error_is_explained(project):
    (project.add(a="", b="").source / "b.c").write_text("//\nint b(void) { return nothing; }\n")
    assert "compile-error:" in project.build(memory=tight_budget(project), expect=1)
    assert project.endings()["b.c"] == ["failed"]


def test_a_job_that_cannot_fit(project):
    budget = tight_budget(project)
    project.add(a="", b="take=1200 hold=600")
    assert "b.c does not fit in memory" in project.build(memory=budget, expect=1)
    output = project.build(memory=budget, expect=1, passing=["-c", "fastbuild"])
    assert "This is from history" in output
    assert "bazel build" not in output


def test_a_stopped_genrule_starts_afresh_even_if_it_exits_0(project):
    gate = project.until_said("requeued").removeprefix("until=")
    rules = "".join(
        f'genrule(name = "{name}", outs = ["{name}.txt"], tools = ["hold.py"], '
        f'cmd = "exec {sys.executable} $(location hold.py) $@ {gate}")\n'
        for name in "ab"
    )
    write_files(project.source / "rules", {"BUILD": rules, "hold.py": HOLD})
    output = project.add(a="", b="").build(memory=tight_budget(project), passing=["//rules:all"])
    assert "must run afresh, so Bazel starts again\n" in output
    assert list(project.repeated().values()) == [["requeued", "finished"]]
    made = sorted((project.source / "bazel-bin/rules").glob("*.txt"))
    assert [file.read_text() for file in made] == ["began ended"] * 2


def test_tests_are_jobs_and_run_from_a_subfolder_with_a_config_of_their_own(project, monkeypatch):
    rule = 'cc_test(name = "check", srcs = ["check.c"])\n'
    files = {"BUILD": rule, "check.c": "//\nint main(void) { return 1; }\n"}
    write_files(project.source / "checks", files)
    budget, words = tight_budget(project), ["--", "test", "--config=ci", ":check"]
    monkeypatch.setattr(project, "subcommand", lambda own, _: ["bazel", *own, *words])
    monkeypatch.setattr(project, "source", project.source / "checks")
    assert "1 fails locally" in project.build(memory=budget, expect=1)
    kinds = {(each["name"], each["kind"], each["ending"]) for each in project.record()["attempts"]}
    assert {("checks/check.c", "compile", "finished"), ("checks/check", "action", "failed")} < kinds


def test_a_killed_server_starts_again_where_nothing_reaps_it_and_ends_with_the_governor(project):
    project.add(a="hold=600", b="hold=600")
    budget, command = tight_budget(project), [sys.executable, "-c", WITHOUT_REAPING]
    os.kill(server_of(project), signal.SIGKILL)  # The next one will be that parent's orphan.
    wait_until_ended([server_of(project)])

    def compiling():
        with suppress(OSError, ValueError, psutil.NoSuchProcess):
            below = (server := psutil.Process(server_of(project))).children(recursive=True)
            commands = (" ".join(each.cmdline()) for each in below)
            return any(re.search(r" -IS .* [ab]\.c", text) for text in commands) and [
                server,
                *below,
            ]

    command += project.command(memory=budget)
    with subprocess.Popen(command, cwd=project.source, env=project.environment) as parent:
        try:
            first, *_ = wait_until(compiling)
            first.kill()
            second = wait_until(lambda: (found := compiling()) and found[0] != first and found)
            assert first.status() == psutil.STATUS_ZOMBIE
        finally:
            governor = next(
                each for each in psutil.Process(parent.pid).children() if is_governor(each)
            )
            others = governor.children(recursive=True)
            governor.kill()
    wait_until_ended([*second, *others])


def is_governor(process):
    return process.status() != psutil.STATUS_ZOMBIE and "lce_build" in process.cmdline()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_server_outlives_a_signal_during_its_start(project, number):
    earlier = server_of(project)
    process = project.add(a="", b="").start(memory="700MiB")
    server = wait_until(lambda: server_of(project) not in (None, earlier) and server_of(project))
    process.send_signal(number)
    process.wait()
    assert "$ " not in project.log.read_text()
    wait_until_ended([server])
