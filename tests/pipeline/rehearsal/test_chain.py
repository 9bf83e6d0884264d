"""The real workflows under act, on a tiny project that needs a stage for each of its files."""

import json
import sys
from pathlib import Path

import pytest

from lce_build.cli import main
from lce_build.system.files import write_atomically
from tests.pipeline.publish.projects import ROOT, Checkout

from .support import Rehearsal

STAGES = ["Stage 1", "Stage 2", "Stage 3"]
SLOW_COMPILER = f"{sys.executable};{Path(__file__).with_name('slow_compiler.py')}"
PROJECT = {
    ".gitignore": "/build/\n/dist/\n__pycache__/\n",
    "VERSION": "1.0.0\n",
    "release.yaml": """\
version: 2
lce_build: {folder: build_tools}
project: {name: tiny, version_file: VERSION}
targets: [linux-x86_64]
program: {cmake_target: tiny, files: {linux-x86_64: tiny}, test_arguments: []}
build: {jobs: 1}
# A rehearsal must go nowhere near this.
publish: {api_url: "http://127.0.0.1:9/api", repository: real/thing}
workflow:
  dev_versions: true
  staged: [{target: linux-x86_64, only: programs, runner: ubuntu-24.04, time_limit: 1h}]
""",
    "CMakeLists.txt": f"""\
cmake_minimum_required(VERSION 3.24)
project(tiny C)
set(CMAKE_C_COMPILER_LAUNCHER "{SLOW_COMPILER}")
file(GLOB sources *.c)
add_executable(tiny ${{sources}})
""",
}


@pytest.fixture
def project(rehearsal_host, tmp_path, monkeypatch):
    def make(count, **replaced):
        root, others = tmp_path / "Zoë's tiny", [f"f{number}" for number in range(1, count)]
        files = {f"{name}.c": f"int {name}(void) {{ return 1; }}\n" for name in others}
        files["a.c"] = "".join(f"int {name}(void);\n" for name in others)
        total = "".join(f" + {name}()" for name in others)
        files["a.c"] += f"int main(void) {{ return 1{total} != {count}; }}\n"
        files |= {f"{name}.c": text for name, text in replaced.items()}
        for name, text in {**PROJECT, **files}.items():
            write_atomically(root / name, text.encode())
        (root / "build_tools").symlink_to(ROOT / "build_tools")
        monkeypatch.chdir(root)
        assert main(["init"]) == 0
        return Checkout(root).start().root

    return make


def rehearse(root, *options, expect=0):
    return Rehearsal(root, "--stage-limit=5h30m", *options, expect=expect)


@pytest.mark.slow
@pytest.mark.extended
def test_a_test_release_finishes_early_and_publishes_nothing(project):
    run = rehearse(project(1), "--test-release")
    assert run.results(*STAGES, "Assemble", "Publish") == "success skipped skipped success skipped"
    assert "Nothing was published." in run.output
    manifest = json.loads((run.folder / "artifacts/release/manifest.json").read_text())
    assert manifest["project_version"].startswith("1.0.0.dev")
    assert "There is no cache tools-ubuntu-24.04-python-3." in run.log("Stage 1")


@pytest.mark.slow
@pytest.mark.extended
def test_a_pull_request_builds_with_its_submodules_and_publishes_nothing(project, tmp_path):
    root = project(1, a='#include "vendor/word.h"\nint main(void) { return WORD; }\n')
    write_atomically(tmp_path / "vendor/word.h", b"#define WORD 0\n")
    checkout, vendor = Checkout(root), Checkout(tmp_path / "vendor").start().root
    checkout.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", vendor)
    checkout.git("config", "-f", ".gitmodules", "submodule.vendor.url", "git@example.invalid:a/b")
    assert main(["init", "--force"]) == 0
    run = rehearse(root, "--pull-request")
    assert run.results("Stage 1", "Assemble", "Publish") == "success success skipped"
    assert "Nothing was published." in run.output


@pytest.mark.slow
@pytest.mark.extended
def test_a_release_finishes_in_the_last_stage(project):
    root = project(3)
    (root / "f1.c").write_text('int f1(void) { return !!*(volatile char*)"uncommitted"; }\n')
    before = Checkout(root).git("status", "--porcelain", "--branch")
    run = rehearse(root)
    assert run.results(*STAGES, "Assemble", "Publish") == " ".join(["success"] * 5)
    assert "took 2 finished jobs from the checkpoint" in run.log("Stage 3")
    assert run.released() == {"tiny", "LICENSES.txt", "manifest.json", "SHA256SUMS"}
    assert b"uncommitted" in (run.folder / "release/tiny").read_bytes()
    assert Checkout(root).git("status", "--porcelain", "--branch") == before
    assert "Noted 3 subjects" in run.log("Publish")
    assert not any("no cache" in run.log(stage) for stage in STAGES)  # A tag asks for none.


@pytest.mark.slow
@pytest.mark.extended
def test_running_out_of_stages_publishes_nothing(project):
    run = rehearse(project(4), expect=1)
    assert run.results(*STAGES, "Assemble", "Publish") == "success success failure skipped skipped"
    assert "the build ran out of stages" in run.output
    assert "Stage 3 failed. Nothing was published." in run.output


@pytest.mark.slow
@pytest.mark.extended
def test_a_compile_error_is_not_resumed(project):
    run = rehearse(project(1, a="not C"), expect=1)
    assert run.results(*STAGES, "Assemble", "Publish") == "failure" + " skipped" * 4
    assert "a.c:1:1: error" in run.output
    assert list((run.folder / "artifacts").iterdir()) == []


@pytest.mark.slow
@pytest.mark.extended
def test_the_jobs_after_a_failed_stage_are_held_back_by_their_own_conditions(project):
    root = project(1, a="not C")
    workflow = root / ".github/workflows/release.yml"
    workflow.write_text(workflow.read_text().replace("needs.*.result, 'failure'", "'a', 'b'"))
    run = rehearse(root, expect=1)
    assert run.results("Stage 1", "Stage 2", "Assemble") == "failure skipped failure"
    assert "tiny is missing" in run.log("Assemble")
    assert "Stage 1, Assemble failed. Nothing was published." in run.output


@pytest.mark.parametrize(
    ("number", "message"), [(2, "stage 2 has no checkpoint"), (1, "and saved nothing")]
)
def test_a_lost_checkpoint_fails_rather_than_starts_afresh(tmp_path, capsys, number, message):
    stage = ["stage", f"--number={number}", "--of=3", f"--checkpoint={tmp_path}"]
    assert main([*stage, "--", sys.executable, "-c", "raise SystemExit(75)"]) == 1
    assert message in capsys.readouterr().err
