"""However verification ends, nothing that it started runs on."""

import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import psutil
import pytest

from lce_build.system.process import capture, module_command
from tests.pipeline.verify.test_any_wheel import pack

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts daemons")

# It starts a daemon whose parent ends at once, and which ignores the signals that it can.
DAEMONIZE = """\
import os, pathlib, signal, subprocess, sys, time
role, folder = sys.argv[1], pathlib.Path(__file__).parent
if role == "daemon":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    (folder / "started").touch()
else:
    child = "daemon" if role == "parent" else "parent"
    subprocess.Popen([sys.executable, __file__, child], start_new_session=True)
while role != "parent" and not (role == "quit" and (folder / "started").exists()):
    time.sleep(0.05)
"""


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Run:
    """Knows the processes of one test by a variable, which verification passes on."""

    def __init__(self, folder):
        self.folder, self.script = folder, folder / "daemonize.py"
        self.script.write_text(DAEMONIZE)
        (temporary := folder / uuid.uuid4().hex[:6]).mkdir()
        self.temporary = temporary
        self.variables = {**os.environ, "TMPDIR": str(temporary)}

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TMPDIR", "").startswith(str(self.temporary)):
                    found.append(process)
        return found

    def stop(self, command, number):
        with subprocess.Popen(command, env=self.variables, cwd=self.folder) as child:
            wait_for(lambda: (self.folder / "started").exists() or child.poll() is not None)
            assert len(self.processes()) > 2
            child.send_signal(number)
        if number == signal.SIGKILL:
            wait_for(lambda: not self.processes())
        assert self.processes() == []
        return child.returncode


@pytest.fixture
def run(tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("stop"))
    yield run
    for process in run.processes():
        process.kill()


@pytest.mark.parametrize(("role", "timeout", "exit_code"), [("quit", None, 0), ("stay", 1, None)])
def test_a_daemon_ends_with_its_command(run, role, timeout, exit_code):
    command = [sys.executable, run.script, role]
    assert capture(command, env=run.variables, timeout=timeout, tied=True).exit_code == exit_code
    assert run.processes() == []


def test_a_tied_command_is_run_as_any_other():
    for script in ("env; exit 3", "kill -SEGV $$", "kill -KILL $$", "kill -INT $$", "yes | head"):
        command, variables = ["/bin/sh", "-c", script], {"NAME": "Zoë", "PATH": os.defpath}
        assert capture(command, env=variables, tied=True) == capture(command, env=variables)
    assert "cannot start /no/such" in capture(["/no/such"], tied=True).stderr


def emulated(target, tag, number):
    return pytest.param(target, tag, number, marks=pytest.mark.extended)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "tag", "number"),
    [
        *((None, "any", number) for number in (signal.SIGINT, signal.SIGHUP, signal.SIGKILL)),
        emulated("linux-aarch64", "manylinux_2_28_aarch64", signal.SIGTERM),
        emulated("windows-x86_64", "win_amd64", signal.SIGTERM),
        emulated("windows-x86_64", "win_amd64", signal.SIGKILL),
    ],
)
def test_stopping_verify(run, require_emulator, target, tag, number):
    if target:
        require_emulator(target)
    wheel = pack(run.folder, f"py3-none-{tag}", {"thing.py": b""})
    options = ["--python=3.11", f"--test-command=python {run.script} stay"]
    exit_code = run.stop([*module_command("lce_build"), "verify", wheel, *options], number)
    if number != signal.SIGKILL:
        assert exit_code == 130
        assert list(run.temporary.iterdir()) == []


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_stopping_a_build_while_it_verifies(run, number):
    (run.folder / "thing.py").write_text("")
    (run.folder / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["flit-core"]\nbuild-backend = "flit_core.buildapi"\n'
        '[project]\nname = "thing"\nversion = "1"\ndescription = "A thing"\n'
    )
    options = ["--python=3.11", f"--test-command=python {run.script} stay"]
    assert run.stop([*module_command("lce_build"), "wheel", *options], number) != 0
