"""Runs the workflows' own commands, through the real bootstrap.py and nox, on a tiny project."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from lce_build.cache import cache_folder
from lce_build.cli import main
from lce_build.environments import pinned_python
from lce_build.files import write_atomically
from lce_build.host import host_name

from .actions import Run, load
from .projects import ROOT, TAG, Checkout

RELEASE = ".github/workflows/release.yml"
STAGES = ["stage-1", "stage-2", "stage-3"]
SLOW_COMPILER = f"{sys.executable};{Path(__file__).with_name('slow_compiler.py')}"

PROJECT = {
    ".gitignore": "/build/\n/dist/\n",
    "VERSION": "1.0.0\n",
    "release.yaml": """\
version: 1
project: {name: tiny, version_file: VERSION}
targets:
  linux-x86_64: {bazel_platform: "//:unused", wheel_platform: manylinux_2_17_x86_64, program: tiny}
cmake: {targets: [tiny], program: tiny}
build: {jobs: 1}
verify: {known_answers: check.py, threads: [1], timeout: 2m}
workflow:
  builder: here
  staged: {target: linux-x86_64, runner: here, time_limit: 5h30m}
""",
    "cmake/linux-x86_64.cmake": "set(CMAKE_C_COMPILER_FORCED ON)\n",
    "CMakeLists.txt": f"""\
cmake_minimum_required(VERSION 3.24)
project(tiny C)
set(CMAKE_C_COMPILER_LAUNCHER "{SLOW_COMPILER}")
file(GLOB sources *.c)
add_executable(tiny ${{sources}})
target_link_options(tiny PRIVATE -static)
""",
    "check.py": """\
import json, subprocess, sys
passed = subprocess.call(json.loads(sys.argv[2])) == 0
answer = dict(kernel_path="plain", threads=1, model="sum", error=0, passed=passed)
print(json.dumps(dict(version=1, kernel_paths=["plain"]) if "list" in sys.argv else answer))
""",
}


@pytest.fixture(scope="session")
def filled_cache(build_tools, host_compiler, require):
    """Its scope makes it install everything before the network is cut off."""
    require(host_name() == "linux-x86_64" and shutil.which("qemu-x86_64"), "x86-64 and qemu-user")
    require(shutil.which("git"), "git")
    assert all(getattr(build_tools, name).exists() for name in ("cmake", "ninja", "headers", "zig"))
    for name in ("build", "release"):
        pinned_python(ROOT / "requirements" / f"{name}.txt")
    return cache_folder("tools").parent


@pytest.fixture
def start(filled_cache, tmp_path, monkeypatch):
    """Gives a run of a project that needs a stage for each of `count` files."""
    monkeypatch.setenv("LCE_BUILD_CACHE", str(filled_cache))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("COMPILED", str(tmp_path / "compiled"))
    monkeypatch.delenv("PYTHONPATH")

    def start(count, event="push", ref=TAG, **replaced):
        root, others = tmp_path / "origin", [f"f{number}" for number in range(1, count)]
        files = {f"{name}.c": f"int {name}(void) {{ return 1; }}\n" for name in others}
        files["a.c"] = "".join(f"int {name}(void);\n" for name in others)
        total = "".join(f" + {name}()" for name in others)
        files["a.c"] += f"int main(void) {{ return 1{total} != {count}; }}\n"
        files |= {f"{name}.c": text for name, text in replaced.items()}
        for name, text in {**PROJECT, **files}.items():
            write_atomically(root / name, text.encode())
        for name in ("bootstrap.py", "noxfile.py"):
            shutil.copy(ROOT / name, root)
        for name in ("requirements", "toolchains"):
            shutil.copytree(ROOT / name, root / name)
        (root / "build_tools").symlink_to(ROOT / "build_tools")
        assumed = ["build", "verify", "manifest", "publish"]
        return Run(Checkout(root).start(), tmp_path / "run", event, ref, assumed)

    return start


def endings(run, *names):
    return " ".join(run.results()[name] for name in names)


def compiled():
    return sorted(Path(os.environ["COMPILED"]).read_text().split())


@pytest.mark.slow
def test_a_test_release_finishes_early_and_publishes_nothing(start):
    run = start(1, "workflow_dispatch", "fix").workflow(RELEASE)
    assert endings(run, *STAGES) == "success skipped skipped", run.log
    assert endings(run, "manifest", "publish") == "success skipped"
    version = json.loads(run.jobs["plan"]["outputs"]["plan"])["project"]["version"]
    assert version.startswith("1.0.0.dev")
    assert run.log.splitlines().count(version) == 2
    assert [path.name for path in run.artifacts.iterdir()] == ["built-in-stages"]


@pytest.mark.slow
def test_a_release_finishes_in_the_last_stage(start):
    run = start(3).workflow(RELEASE)
    assert endings(run, *STAGES, "manifest", "publish") == " ".join(["success"] * 5), run.log
    assert compiled() == ["a.c", "f1.c", "f2.c"]
    record = json.loads((run.artifacts / "built-in-stages/records/tiny.built.json").read_text())
    assert record["passed"]
    assert record["built_from"]["modified"] is False
    assert run.summary.read_text().count("| Peak memory | Budget |") == 3


@pytest.mark.slow
def test_running_out_of_stages_fails(start):
    run = start(4).workflow(RELEASE)
    assert endings(run, *STAGES) == "success success failure", run.log
    assert endings(run, "manifest", "publish") == "skipped skipped"
    assert "the build ran out of stages" in run.log


@pytest.mark.slow
def test_a_compile_error_is_not_resumed(start):
    run = start(1, a="not C").workflow(RELEASE)
    assert endings(run, *STAGES) == "failure skipped skipped", run.log
    assert endings(run, "manifest", "publish") == "skipped skipped"
    assert "a.c:1:1: error" in run.log
    assert list(run.artifacts.iterdir()) == []


@pytest.mark.parametrize(
    ("number", "message"), [(2, "stage 2 has no checkpoint"), (1, "and saved nothing")]
)
def test_a_lost_checkpoint_fails_rather_than_starts_afresh(tmp_path, capsys, number, message):
    stage = ["stage", f"--number={number}", "--of=3", f"--checkpoint={tmp_path}"]
    assert main([*stage, "--", sys.executable, "-c", "raise SystemExit(75)"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("file", ["release.yml", "stage.yml", "tests.yml"])
def test_workflows_hold_no_logic_and_every_job_has_limits(file):
    workflow = load(f".github/workflows/{file}")
    assert workflow["permissions"] == {}
    for name, job in workflow["jobs"].items():
        assert name == "publish" or job["permissions"] == {"contents": "read"}
        assert "uses" in job or job["timeout-minutes"] <= 360
        for step in job.get("steps", []):
            for line in step.get("run", "").splitlines():
                assert line.startswith(("python bootstrap.py -s ", "sudo apt-get ", ".ci/run"))
                assert not re.search(r"\$[{(]|[;&|`]", line)
