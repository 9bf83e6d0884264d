"""The budget holds, and nothing runs unseen, when the tool or the machine misbehaves."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from lce_build.governor import control
from lce_build.governor.files_in_memory import FilesInMemory
from lce_build.system.files import is_in_memory
from lce_build.system.units import MIB

from .projects import CMakeProject, environment_with, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.extended]


@pytest.fixture
def make_project(require, tools_path, tmp_path):
    require(shutil.which("cc"), "a C compiler")
    return lambda name="p": CMakeProject(
        tmp_path / name, environment_with(tools_path, tmp_path / "cache")
    )


@pytest.fixture
def project(make_project):
    return make_project()


def under_shell(project, script):
    command = ["sh", "-c", script, "sh", *project.command("--jobs=64")]
    result = subprocess.run(command, env=project.environment, capture_output=True, text=True)
    assert (result.returncode, project.run_app()) == (0, 0), result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("launcher", ["native", "python"])
def test_a_launcher_of_a_governed_build_never_runs_without_its_governor(project, launcher):
    project.environment["LCE_BUILD_LAUNCHER"] = launcher
    project.add_rivals().build()
    assert list(project.repeated().values()) == [["requeued", "finished"]]
    script = control.launch_script(project.output / ".lce-build")
    assert ("launcher.py" in script.read_text()) == (launcher == "python")

    address, made = script.read_text().split()[-2], project.folder / "made"
    orphan = subprocess.run(
        [script, "touch", made], env={**os.environ, "LCE_BUILD_GOVERNOR": address}
    )
    assert (orphan.returncode, made.exists()) == (130, False)
    subprocess.run([script, "touch", made], check=True)  # A plain build.
    assert made.exists()


def test_a_custom_command_does_not_run_on_beside_its_restarted_twin(require, project):
    require(shutil.which("ps"), "ps")
    script, runs = project.source / "make.sh", project.folder / "runs"
    script.write_text(
        f'echo $$ >> "{runs}"\n'
        f'[ $(wc -l < "{runs}") = 1 ] && while :; do sleep 0.05; done\n'
        f'ps -o stat= -p $(head -1 "{runs}") | grep -qv Z && exit 1\n'
        "exit 0\n"
    )
    project.add(a="").write_lists(after=f'add_custom_target(made ALL COMMAND sh "{script}")')
    process = project.start()
    wait_until(lambda: runs.exists() and runs.read_text())
    next(each for each in psutil.Process(process.pid).children() if each.name() == "ninja").kill()
    assert process.wait(120) == 0, project.log.read_text()
    assert len(runs.read_text().split()) == 2


def test_shared_mappings_are_counted(project):
    project.add(a="take=200 shared=1 hold=0.5").build()
    assert max(attempt["peak_bytes"] for attempt in project.record()["attempts"]) > 200 * MIB


def test_new_files_in_memory_are_counted_unless_they_are_someone_elses(require):
    require(Path("/dev/shm").is_dir() and is_in_memory(Path("/dev/shm")), "a tmpfs at /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        shared = Path(scratch)
        for name in ("build", "theirs"):
            (shared / name).mkdir()
        files = FilesInMemory([shared / "build"], [shared])
        for name, size in {"build/a.o": 5, "cc1.s": 4, "theirs/film": 7}.items():
            (shared / name).write_bytes(bytes(size * MIB))
        assert files.measure() == 9 * MIB


def test_a_job_that_only_prints_is_not_said_to_need_nothing(project):
    output = project.add(a="print=300 hold=600").build(memory="200MiB", expect=1)
    assert "CMake itself, with the governor, has grown to" in output
    assert "print less" in output


def test_few_open_files(project):
    under_shell(
        project.add(**{f"f{number}": "" for number in range(70)}), 'ulimit -n 64; exec "$@"'
    )


@pytest.mark.parametrize("script", ['exec "$@" >&-', 'exec "$@" >&- 2>&- <&-'])
def test_closed_streams(project, script):
    under_shell(project.add(a=""), script)


def test_no_home_to_write_in(project):
    del project.environment["LCE_BUILD_CACHE"]
    project.environment.pop("XDG_CACHE_HOME", None)
    under_shell(project.add(a=""), 'HOME=/dev/null exec "$@"')


def test_a_backtick_in_the_path(make_project):
    project = make_project("a`b").add(a="")
    project.build()
    assert "a.c" in project.endings()
