"""`lce-build run`, with real Make, CMake, pip and GCC."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.pipeline.stages.support import Stages

from .projects import HUNGRY, CMakeProject, environment_with

pytestmark = pytest.mark.slow

MAKEFILE = """\
app: $(patsubst %.c,%.o,$(wildcard *.c))
\t$(CC) -o $@ $^
%.o: %.c
\t$(CC) -c $< -o $@
"""
# As scikit-build-core does, it has CMake build in a folder with a random name.
BACKEND = """\
import shutil, subprocess, tempfile, zipfile

def build_wheel(folder, *_, **__):
    with tempfile.TemporaryDirectory() as build:
        subprocess.run(["cmake", "-S.", "-B", build, "-GNinja"], check=True)
        subprocess.run(["cmake", "--build", build], check=True)
        shutil.copy(f"{build}/app", "app")
    with zipfile.ZipFile(f"{folder}/a-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("a-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: a\\nVersion: 1\\n")
        wheel.writestr("a-1.dist-info/WHEEL", "Wheel-Version: 1.0\\n")
    return "a-1-py3-none-any.whl"
"""
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
PIP = [sys.executable, "-m", "pip", "wheel", "--no-index", "--no-cache-dir", "."]


class AnyProject(CMakeProject):
    """Its `cc`, first on the PATH, is as hungry as each file asks."""

    def __init__(self, folder, environment):
        super().__init__(folder, environment)
        self.app = self.source / "app"
        self.write_lists(before="")
        files = {"Makefile": MAKEFILE, "backend.py": BACKEND, "pyproject.toml": PYPROJECT}
        for name, text in files.items():
            (self.source / name).write_text(text)
        compiler = folder / "bin" / "cc"
        compiler.parent.mkdir()
        compiler.write_text(f'#!/bin/sh\nexec {shlex.join([*HUNGRY, shutil.which("cc")])} "$@"\n')
        compiler.chmod(0o755)
        self.environment["PATH"] = f"{compiler.parent}:{self.environment['PATH']}"
        self.environment["LCE_BUILD_LAUNCHER"] = "python"  # That `cc` would count the other.

    def subcommand(self, governor, passing):
        return ["run", *governor, "--", *passing]

    def record(self):
        return json.loads((self.folder / "cache/records/latest.json").read_text())

    def clean(self):
        for path in [self.app, *self.source.glob("*.o"), *self.source.glob("*.whl")]:
            path.unlink(missing_ok=True)


@pytest.fixture
def project(require, tools_path, tmp_path):
    require(shutil.which("cc") and shutil.which("make"), "a C compiler and Make")
    return AnyProject(tmp_path, environment_with(tools_path, tmp_path / "cache"))


@pytest.mark.parametrize(
    "command",
    [
        ["make"],
        *(pytest.param(words, marks=pytest.mark.extended) for words in (["make", "-j"], PIP)),
    ],
    ids=["make", "-j", "pip"],
)
def test_heavy_files_take_turns_and_are_remembered(project, command):
    project.add_rivals().build(passing=command)
    assert list(project.repeated().values()) == [["requeued", "finished"]]
    project.clean()
    project.build(passing=command)
    assert project.endings() == {name: ["finished"] for name in ("a.c", "b.c", "main.c", "app")}


@pytest.mark.extended
@pytest.mark.parametrize(("words", "most"), [(["-j"], 8), (["-j", "99"], 8), (["-j1"], 1)])
def test_make_is_held_to_the_jobserver_even_behind_python(project, words, most):
    count = "ls | grep -c '[.]on$$' >> counts"
    wait = f"until {count}; [ $$(sort -n counts | tail -1) -ge {most} ]; do sleep 0.02; done"
    rule = f"t%:\n\t@touch $@.on; {wait}; sleep 0.1; {count}; rm $@.on\n"
    targets = " ".join(f"t{number}" for number in range(3 * most))
    (project.source / "more.mk").write_text(f"more: app {targets}\n{rule}{MAKEFILE}")
    call = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
    project.add(a="").build(passing=[sys.executable, "-c", call, "make", *words, "-f", "more.mk"])
    assert max(map(int, (project.source / "counts").read_text().split())) == most


@pytest.mark.extended
@pytest.mark.parametrize("trace", ["1", "0"], ids=["traced", "untraced"])
@pytest.mark.parametrize("command", [["make"], PIP], ids=["make", "pip"])
def test_stages_from_fresh_copies(project, command, trace):
    project.environment["LCE_BUILD_TRACE"] = trace
    (project.folder / "bin" / "cc").unlink()  # Only a plain compile is restored after a move.
    stages = Stages(project.add(a="", slow=""))
    os.mkfifo(header := project.folder / "awaited.h")
    with (project.source / "slow.c").open("a") as file:
        file.write(f'#include "{header}"\n')
    stages.run_until(lambda: len(stages.saved()) == 2, "--jobs=3", passing=command)
    project.clean()
    stages.fresh_machine(elsewhere=True)
    project.app = project.source / "app"
    header.unlink()
    header.touch()
    assert "took 2 finished jobs" in stages.run(passing=command)
    assert sorted(project.endings()) == ["app", "slow.c"]


@pytest.mark.extended
def test_the_users_script_behind_our_wrapper_is_no_plain_compiler(project):
    project.environment["LCE_BUILD_TRACE"] = "0"
    stages = Stages(project.add(a=""))
    assert "it runs cc, which is no known compiler" in stages.run(passing=PIP)
    assert stages.saved() == []


@pytest.mark.extended
def test_a_trial_that_failed_does_not_fail_a_stage(project):
    (project.source / "trial.bad").write_text("not C")
    stages = Stages(project.add(a="", slow=f"until={project.folder / 'go'}"))
    command = ["sh", "-c", "cc -x c -c trial.bad -o trial.obj; make"]
    stages.run_until(lambda: len(stages.saved()) == 2, "--jobs=3", passing=command, expect=75)


@pytest.mark.extended
def test_a_folder_that_was_configured_under_the_governor_builds_without_it(project):
    project.add(a="").build(passing=["sh", "-c", "cmake -B b && cmake --build b && cp b/app ."])
    command = ["cmake", "--build", "b", "--clean-first"]
    subprocess.run(command, cwd=project.source, env=project.environment, check=True)


def test_a_compilers_standard_output_is_left_alone(project):
    script = "make && echo 'int x;' | cc -E -P - > out && cc --version >> out"
    project.add(a="").build(passing=["sh", "-c", script])
    assert (project.source / "out").read_text().startswith("int x;\ncc ")


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [([], 2, "name a command"), (["mkae"], 2, "no program 'mkae'"), (["false"], 1, "false exited")],
)
def test_bad_commands(project, command, code, message):
    assert message in project.build(passing=command, expect=code)
