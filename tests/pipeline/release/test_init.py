import json
import tarfile
from pathlib import Path

import pytest
import yaml

from tests.engine.builds.support import run

STAGED = """\
workflow:
  staged:
    - {target: windows-x86_64, only: wheels, runner: windows-2022, time_limit: 5h}
    - {target: linux-aarch64, only: wheels, runner: ubuntu-24.04, time_limit: 4h}
"""
SUBMODULES = """\
[submodule "a"]
\turl = git@github.com:us/a.git
[submodule "b"]
\turl = ssh://git@code.example.invalid:2222/b.git
"""
LIBRARY = """\
cmake_minimum_required(VERSION 3.24)
project(
  Sum VERSION 2.1 LANGUAGES C)
add_library(sum tally.c)
install(TARGETS sum)
"""


def plan_of(package):
    return json.loads(package.lce_build("plan", "--json").stdout)


def identifiers(plan):
    return [artifact["file"] or artifact["identifier"] for artifact in plan["artifacts"]]


def test_the_release_must_hold_what_the_matrix_builds(example):
    package = example("setuptools")
    package.lce_build("init", "--target=windows-x86_64", "--python=3.13,3.14,3.14t")
    plan = plan_of(package)
    assert identifiers(plan) == ["cp313-win_amd64", "cp314-win_amd64", "sdist"]
    assert [job["runner"] for job in plan["matrix"]["cibuildwheel"]] == ["windows-2022"]
    assert (
        "covers cp313-win_amd64, cp314-win_amd64" in package.lce_build("manifest", expect=1).stderr
    )


def test_a_pure_package_is_built_by_one_job(example):
    package = example("setuptools")
    (package.root / "adder.c").unlink()
    package.lce_build("init")
    assert len(plan_of(package)["matrix"]["build"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cmake", "file"),
    [(None, "tally-1.0.0-windows-x86_64.exe"), (LIBRARY, "Sum-2.1-windows-x86_64.zip")],
)
def test_a_cmake_project_releases_its_program_or_its_library(example, cmake, file):
    package = example("../tally")
    (package.root / "release.yaml").unlink()
    if cmake:
        (package.root / "CMakeLists.txt").write_text(cmake)
    package.lce_build("init", "--target=windows-x86_64")
    assert identifiers(plan_of(package)) == [file]


@pytest.mark.slow
def test_a_library_is_released_with_the_projects_options(example):
    package = example("../tally")
    (package.root / "release.yaml").unlink()
    (package.root / "tally.c").write_text("int sum(int a, int b) { return a + b; }\n")
    (package.root / "CMakeLists.txt").write_text(
        LIBRARY + "install(FILES ${Notes} tally.c DESTINATION doc)"
    )
    package.lce_build("init", "--target=linux-x86_64")
    package.append("release.yaml", "cmake: {options: {Notes: VERSION}}\n")
    package.lce_build("release")
    with tarfile.open(package.dist / "Sum-2.1-linux-x86_64.tar.gz") as archive:
        assert {"libsum.a", "libsum.so", "VERSION"} < {
            Path(name).name for name in archive.getnames()
        }


def test_a_noxfile_of_its_own_changes_nothing(example):
    package = example("setuptools")
    package.lce_build("init")
    for name in ("bootstrap.py", "noxfile.py"):
        (package.root / name).touch()
    package.lce_build("init", "--check")


def test_submodules_are_fetched_without_an_ssh_key(example):
    package = example("setuptools")
    (package.root / ".gitmodules").write_text(SUBMODULES)
    package.lce_build("init")
    jobs = yaml.safe_load((package.root / ".github/workflows/release.yml").read_text())["jobs"]
    for job in jobs.values():
        checkout = job["steps"][0]
        assert checkout["with"]["submodules"] == "recursive"
    variables = {name: str(value) for name, value in checkout["env"].items()}
    for ssh, https in {
        "git@github.com:us/a.git": "https://github.com/us/a.git",
        "ssh://git@code.example.invalid:2222/b.git": "https://code.example.invalid/b.git",
    }.items():
        assert run("git", "ls-remote", "--get-url", ssh, **variables).stdout.strip() == https


def test_lock_gives_any_project_pins_of_its_own(example):
    package = example("setuptools")
    package.lce_build("init")
    package.lce_build("lock")
    assert list(plan_of(package)["tools"]) == [
        "zig",
        "bazel",
        "cmake",
        "ninja",
        "gcc-linux-x86_64",
        "gcc-linux-aarch64",
    ]


@pytest.mark.slow
def test_nothing_is_overwritten_unasked(example):
    package = example("setuptools")
    workflow = package.root / ".github/workflows/release.yml"
    workflow.parent.mkdir(parents=True)
    workflow.write_text("mine")
    assert "--force replaces them" in package.lce_build("init", expect=2).stderr
    assert workflow.read_text() == "mine" and not (package.root / "release.yaml").exists()
    package.lce_build("init", "--force")
    workflow.write_bytes(workflow.read_bytes().replace(b"\n", b"\r\n"))
    package.lce_build("init", "--check")
    package.append("release.yaml", STAGED)
    assert "release.yml" in package.lce_build("init", "--check", expect=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize(("more", "chains"), [("", 0), (STAGED, 2)])
def test_the_workflow_passes_its_linters(example, build_tools, more, chains):
    package = example("setuptools")
    (package.root / ".gitmodules").write_text(SUBMODULES)
    package.lce_build("init")
    package.append("release.yaml", more)
    package.lce_build("init", "--force")
    matrix = plan_of(package)["matrix"]
    assert (len(matrix["build"]), len(matrix["cibuildwheel"])) == ((3, 7) if chains else (4, 8))
    workflow = package.root / ".github/workflows/release.yml"
    assert workflow.read_text().count("stage.yml") == 3 * chains
    (package.root / ".git").mkdir()  # actionlint finds the local actions by it.
    run(build_tools.actionlint, "-shellcheck=", "-pyflakes=", cwd=package.root)
