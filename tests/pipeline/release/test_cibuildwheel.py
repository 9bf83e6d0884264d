"""The cibuildwheel builder, with the pinned cibuildwheel and a stand-in for its builds."""

import json
import os
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

from lce_build.cli import main
from lce_build.config.release_file import read_plan
from lce_build.config.wheel_builds import WheelBuild
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.pythons import RELEASABLE_PYTHONS
from lce_build.platforms.table import PLATFORMS, RELEASABLE
from lce_build.rehearsal.cross_compiling import substitute
from lce_build.rehearsal.origin import Scope, rehearsed_release_file
from lce_build.release import selection
from lce_build.system.files import sha256_of
from lce_build.wheels import cibuildwheel
from lce_build.workflow.jobs import job_matrix
from tests.engine.builds.support import run
from tests.pipeline.publish.projects import Checkout
from tests.pipeline.wheels.conftest import Package

pytestmark = pytest.mark.slow

SETTINGS = r"""
wheels:
  builder: cibuildwheel
  python: [3.12, 3.13, 3.14t, pypy3.11]
  skip: [cp313-*]
  glibc: 2.17
  environment: {FLAGS: "-DA='b c' $HOME", FOLDER: 'C:\new'}
  environment_pass: [PASSED]
  config_settings: {setup-args: [-Da=b c, -Dd]}
  before_all: all
  before_build: build {project}
  repair_wheel_command: repair {wheel}
  before_test: prepare
  test_environment: {SEED: 1}
  test_command: pytest "{project}/tests"
  test_requires: ["pytest>=8; python_version > '3'"]
  test_extras: [one, two]
  test_sources: [my tests]
  test_skip: [pp*]
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with the example's abi3 wheels, as our own toolchains make them."""
    package = Package("setuptools", tmp_path_factory.mktemp("built"))
    package.build("--target=linux-x86_64,macos-x86_64", python="3.10")
    return package.dist


class Project:
    def __init__(self, package, folder):
        self.package, self.dist, self.folder = package, package.dist, folder

    def plan(self, text):
        (self.package.root / "release.yaml").write_text(f"version: 2\n{text}\n")

    def have_it_make(self, *wheels):
        for wheel in wheels:
            shutil.copy(wheel, self.folder / "wheels")

    def runs(self):
        return [*map(json.loads, (self.folder / "runs.jsonl").read_text().splitlines())]


@pytest.fixture
def project(example, tmp_path, monkeypatch):
    package = example("setuptools")
    (tmp_path / "wheels").mkdir()
    stand_in = Path(__file__).with_name("cibuildwheel_stand_in.py")
    command = [str(cibuildwheel.interpreter()), "-P", str(stand_in)]
    monkeypatch.setattr(cibuildwheel, "command", lambda: command)
    monkeypatch.setenv("STAND_IN", str(tmp_path))
    monkeypatch.chdir(package.root)
    return Project(package, tmp_path)


@pytest.mark.parametrize("target", RELEASABLE.values(), ids=RELEASABLE)
def test_the_plan_knows_what_cibuildwheel_can_build(tmp_path, target):
    (tmp_path / "setup.py").touch()
    (tmp_path / "build.py").write_text("raise SystemExit('the wrong module')")
    every = [WheelBuild(target, one, WheelSettings()) for one in RELEASABLE_PYTHONS.values()]
    variables = cibuildwheel.variables(WheelSettings(), target, [one.identifier for one in every])
    command = [*cibuildwheel.command(), *cibuildwheel.options(target), "--print-build-identifiers"]
    listed = run(*command, cwd=tmp_path, **variables).stdout.split()
    known = {build.identifier for build in every if cibuildwheel.can_build(build)}
    # It lists these only on an Apple silicon Mac.
    assert {*listed} == known - {"pp311-macosx_arm64", "pp312-macosx_arm64"}
    if target.name.startswith("linux-"):
        for name in cibuildwheel.manylinux_images(target).values():
            assert f"/{name}_{target.machine}@sha256:" in cibuildwheel.pinned_image(name, target)


def test_every_setting_reaches_cibuildwheel(project, monkeypatch, capfd):
    project.plan(f"targets: [linux-x86_64]{SETTINGS}")
    given = read_plan(Path("release.yaml")).wheels
    unset = {field.name for field in fields(given) if getattr(given, field.name) is None}
    # The first two are refused, and the others are about our reading of its own options.
    assert unset == {"libraries", "test_timeout", "build", "ignore_cibuildwheel", "refusals"}
    monkeypatch.setenv("PASSED", "on")
    monkeypatch.setenv("CIBW_BEFORE_BUILD_LINUX", "outranked")
    assert main(["release", "--cibuildwheel=only"]) == 1
    assert "FAILED: cibuildwheel exited with code 1" in capfd.readouterr().out

    (resolved,) = project.runs()
    assert {name.split("-")[0]: own["is_tested"] for name, own in resolved.items()} == {
        "cp312": True,
        "cp314t": True,  # Which the project's own `skip` names.
        "pp311": False,
    }
    options = resolved["cp312-manylinux_x86_64"]
    images = options.pop("images")
    assert "manylinux2014" in images["x86_64"] and "manylinux2014" in images["pypy_x86_64"]
    assert "-Da=b c" in (settings := options.pop("config_settings")) and "-Dd" in settings
    assert options == {
        "environment": {"FLAGS": "-DA='b c' $HOME", "FOLDER": r"C:\new", "PASSED": "on"},
        "test_environment": {"SEED": "1"},
        "before_all": "all",
        "before_build": "build {project}",
        "repair": "repair {wheel}",
        "before_test": "prepare",
        "command": 'pytest "{project}/tests"',
        "requires": ['pytest>=8; python_version > "3"'],
        "extras": "[one,two]",
        "sources": ["my tests"],
        "is_tested": True,
    }


@pytest.mark.extended
def test_a_release_is_merged_from_two_machines(project, built, monkeypatch, capfd):
    project.plan("targets: [linux-x86_64, macos-x86_64]\nwheels: {python: [3.10, 3.15]}")
    (project.package.root / ".gitignore").write_text("/dist/\n")
    Checkout(project.package.root).start().git("tag", "v1.0")
    assert main(["release"]) == 1
    output = capfd.readouterr()
    assert "is not a whole release, as cibuildwheel must build wheels for macos" in output.err
    assert "not built: it needs another machine" in output.out
    assert not (project.dist / "manifest.json").exists()

    assert main(["wheel", "--target=macos-x86_64"]) == 0
    assert main(["manifest"]) == 1
    assert "by the builder backend, but the release needs cibuildwheel's" in capfd.readouterr().err

    monkeypatch.setattr(selection, "host_name", lambda: "macos-arm64")
    project.have_it_make(*built.glob("*macosx*"))
    assert main(["release", "--target=macos-x86_64"]) == 0
    assert [*project.runs()[0]] == ["cp310-macosx_x86_64", "cp315-macosx_x86_64"]
    assert "adder.add" in project.runs()[0]["cp310-macosx_x86_64"]["command"]
    assert main(["manifest"]) == 0
    assert main(["publish", "--dry-run", "--repository=a/b"]) == 0
    files = json.loads((project.dist / "manifest.json").read_text())["files"]
    assert {file["target"]: file["builder"] for file in files} == {
        "linux-x86_64": "backend",
        "macos-x86_64": "cibuildwheel",
    }


def test_a_wheel_that_is_missing_or_faulty_is_not_delivered(project, built, capfd):
    project.plan(
        "targets: [linux-x86_64, linux-aarch64]\nwheels: {python: [3.12], builder: cibuildwheel}"
    )
    (wheel,) = built.glob("*linux*")
    shutil.copy(wheel, project.folder / "wheels/adder-1.0-cp310-abi3-manylinux2014_aarch64.whl")
    assert main(["release", "--cibuildwheel=only"]) == 1
    output = capfd.readouterr().out
    assert "FAILED: cibuildwheel made no wheel for it" in output
    assert "FAILED: verification failed" in output
    assert not project.package.wheels()


def test_the_backends_abi3_wheel_is_not_made_twice(project, built, capfd):
    project.plan("targets: [linux-x86_64]\nwheels: {python: [3.9, 3.12]}")
    pyproject = project.package.root / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace(">=3.10", ">=3.9"))
    (wheel,) = built.glob("*linux*")
    shutil.copy(wheel, project.folder / "wheels" / wheel.name.replace("cp310", "cp39"))
    assert main(["release", "--cibuildwheel=only"]) == 0
    assert "served by the wheel for cp312-manylinux_x86_64" in capfd.readouterr().out
    assert not project.package.wheels()


def test_a_staged_build_is_governed_and_resumed(project, built, host_compiler, monkeypatch, capfd):
    project.plan("targets: [linux-x86_64]\nwheels: {python: [3.12], builder: cibuildwheel}")
    monkeypatch.setenv("STAND_IN_COMPILES", "1")
    stage = ["release", "--cibuildwheel=only", f"--checkpoint={project.folder / 'checkpoint'}"]
    assert main(stage) == 1
    assert "finished 1 jobs" in capfd.readouterr().err
    project.have_it_make(*built.glob("*linux*"))
    assert main(stage) == 0
    assert "took 1 finished job" in "".join(capfd.readouterr())
    shutil.rmtree(project.dist)
    assert main(stage) == 0
    # What cibuildwheel read is not known, so no wheel of its is kept.
    assert len(project.runs()) == 3 and len(project.package.wheels()) == 1


@pytest.mark.extended
def test_a_rehearsal_cross_compiles_what_it_can(project):
    project.plan(
        "targets: [linux-x86_64, macos-x86_64, macos-arm64, windows-i686]\n"
        "wheels: {python: [3.10, 3.15]}\nworkflow:\n  staged:\n"
        "    - {target: macos-x86_64, only: wheels, runner: macos-15-intel, time_limit: 1h}\n"
        "    - {target: windows-i686, only: wheels, runner: windows-2022, time_limit: 1h}"
    )
    project.package.prepend("adder.c", "#ifdef __arm64__\n#error It needs Xcode.\n#endif\n")
    plan = read_plan(Path("release.yaml"))
    document = rehearsed_release_file(plan, Scope())
    substitution = substitute(plan, document)
    assert substitution.cross_compiled == ["cp310-macosx_x86_64"]
    assert "It needs Xcode" in substitution.left_out["cp310-macosx_arm64"]
    assert "cp310-win32, cp315-win32: only cibuildwheel" in " ".join(substitution.summary)
    assert not project.dist.exists()

    (file := project.folder / "rehearsed.yaml").write_text(json.dumps(document))
    matrix = job_matrix(read_plan(file, plan.root))
    assert [job["target"] for job in matrix["build"]] == ["linux-x86_64"]
    assert (matrix["staged"]["runner"], matrix["staged"]["cibuildwheel"]) == (
        "ubuntu-24.04",
        "skip",
    )
    assert not matrix["cibuildwheel"] and "staged_2" not in matrix


@pytest.mark.parametrize(
    ("method", "host", "code"),
    [("native", "musllinux", 0), ("inspected", "musllinux", 1), ("native", "linux", 1)],
)
def test_the_container_must_run_every_musl_wheel(project, monkeypatch, capfd, method, host, code):
    """There is no Docker here, so a script leaves the record that the container would."""
    project.plan("targets: [musllinux-x86_64]\nwheels: {}")
    (project.dist / "records").mkdir(parents=True)
    (wheel := project.dist / "adder-1.0-cp310-abi3-musllinux_1_2_x86_64.whl").touch()
    record = {"version": 1, "file": wheel.name, "sha256": sha256_of(wheel), "passed": True}
    record |= {"target": "musllinux-x86_64", "method": method, "host": f"{host}-x86_64"}
    record["built_from"] = None
    docker = project.folder / "docker"
    docker.write_text(
        f"#!/bin/sh\nprintf '%s\\n' \"$@\"\necho '{json.dumps(record)}' > dist/records/a.json\n"
    )
    docker.chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder}{os.pathsep}{os.environ['PATH']}")
    assert main(["verify-musl", "--target=musllinux-x86_64"]) == code
    output = capfd.readouterr()
    image = cibuildwheel.pinned_image("musllinux_1_2", PLATFORMS["musllinux-x86_64"])
    assert "@sha256:" in image and {image, str(wheel)} < {*output.out.splitlines()}
    assert (f"nothing in the container ran {wheel.name}" in output.err) == bool(code)
