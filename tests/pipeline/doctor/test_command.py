import shutil
import subprocess
import sys

import pytest

from tests.pipeline.core.support import PROJECT_FILES, ROOT, edit

pytestmark = pytest.mark.usefixtures("cache", "here", "bare_path")


@pytest.fixture
def project(here):
    """A Bazel-only project whose lock is missing."""
    for name, text in PROJECT_FILES.items():
        (here / name).parent.mkdir(parents=True, exist_ok=True)
        (here / name).write_text(text)
    return here


def test_outside_a_project_only_compilers_are_needed(doctor, here):
    run = doctor("--json")
    assert (run.code, run.document["version"], run.document["passed"]) == (1, 1, False)
    assert run.failed == {"c compiler", "c++ compiler"}
    assert {run.checks[name]["status"] for name in ("project", "cmake", "bazel")} == {"skipped"}
    assert "90% of" in run.checks["memory"]["detail"]
    assert not list(here.iterdir())


def test_text_gives_each_fix_and_a_summary(doctor):
    run = doctor()
    assert "FAILED   c++ compiler" in run.out
    assert run.out.count("to a working compiler.") == 2
    assert ", 2 failed, " in run.out.splitlines()[-1]


def test_a_cmake_project_needs_cmake_and_a_build_program(doctor, here):
    (here / "CMakeLists.txt").touch()
    assert doctor("--json").failed == {"cmake", "ninja or make", "c compiler", "c++ compiler"}


def test_a_release_file_without_a_build_leaves_the_needs_to_the_build_files(doctor, here):
    shutil.copytree(ROOT / "examples/tally", here, dirs_exist_ok=True)
    (here / "release.yaml").write_text("version: 2\nproject: {name: a}\npublish: {assets: [a]}")
    run = doctor("--json")
    assert run.failed == {"cmake", "ninja or make", "c compiler", "c++ compiler"}
    assert run.checks["project"]["detail"].endswith("builds with CMake")
    (here / "CMakeLists.txt").unlink()
    run = doctor("--json")
    assert run.code == 0
    assert run.checks["project"]["detail"].endswith("describes no build")


def test_make_will_do(doctor, here, bare_path, require):
    require(bare_path("make"), "Make")
    (here / "CMakeLists.txt").touch()
    assert doctor("--json").checks["ninja or make"]["status"] == "ok"


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("echo cmake version 3.24.0", "ok", "version 3.24.0"),
        ("echo cmake version 4.0.1", "ok", "version 4.0.1"),
        ("echo cmake version 3.9.6", "failed", "needs 3.24 or newer"),
        ("true", "failed", "instead of its version"),
        ("echo No module named cmake >&2; exit 1", "failed", "No module named cmake"),
    ],
)
def test_cmake_must_start_and_be_recent(doctor, here, script, body, status, words):
    (here / "CMakeLists.txt").touch()
    script("cmake", body)
    check = doctor("--json").checks["cmake"]
    assert check["status"] == status
    assert words in check["detail"]


@pytest.mark.parametrize("files", [["MODULE.bazel"], ["WORKSPACE", "CMakeLists.txt"]])
def test_what_a_bazel_project_does_not_need_cannot_fail_it(doctor, here, script, files):
    for name in files:
        (here / name).touch()
    script("bazel", "echo bazel 7.7.1")
    script("c++", "exit 1")
    run = doctor("--json")
    assert run.code == 0
    assert run.checks["c compiler"]["status"] == "skipped"
    assert run.checks["c++ compiler"]["status"] == "warning"


def test_bad_folders_hide_nothing(doctor, here, cache, monkeypatch):
    (here / "CMakeLists.txt").touch()
    (here / "build").touch()
    cache.touch()
    monkeypatch.setenv("TMPDIR", str(here / "gone"))
    assert doctor("--json").failed > {"build folder", "cache", "temporary folder", "c++ compiler"}


def test_a_damaged_lock_is_the_only_failure(doctor, project):
    (project / "toolchains").mkdir(exist_ok=True)
    (project / "toolchains/lock.json").write_text("<<<<<<<")
    run = doctor("--json")
    assert run.failed == {"project"}
    assert "lock.json is damaged" in run.checks["project"]["detail"]


def test_a_damaged_release_file_is_a_result_if_found_and_an_error_if_named(doctor, project):
    edit(project / "release.yaml", "wheel:", "weel:")
    found = doctor("--json")
    assert (found.code, found.failed) == (1, {"project"})
    assert "memory" in found.checks
    named = doctor("--config", "release.yaml")
    assert (named.code, named.out) == (2, "")
    assert "Did you mean 'wheel'" in named.err


def test_a_config_that_does_not_exist(doctor):
    run = doctor("--config", "nowhere.yaml")
    assert run.code == 2
    assert "nowhere.yaml" in run.err


def test_pinned_tools_that_cannot_be_installed_fail_one_by_one(doctor, project, cache):
    shutil.copytree(ROOT / "toolchains", project / "toolchains")
    cache.touch()
    run = doctor("--json")
    assert run.failed == {"cache", "bazel", "zig linux-x86_64"}
    assert run.checks["cmake"]["status"] == "skipped"


@pytest.mark.parametrize("module", ["cli", "cli.build"])
def test_imports_stay_light(module):
    """They count against the budget of every governed build."""
    code = f"import sys, lce_build.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "build_tools")
    assert not {"rattler", "yaml", "auditwheel", "rich"} & set(loaded.decode().split())
