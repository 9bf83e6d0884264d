"""Which builder and which job make each wheel, and what is said of those that none can make."""

import json
import shutil

import pytest

from lce_build.cli import main
from lce_build.config.release_file import read_plan
from lce_build.platforms.wheel_names import covers, is_made_for
from lce_build.sources.snapshot import has_native_code, take_snapshot
from lce_build.system.errors import UsageError
from lce_build.workflow.jobs import job_matrix
from tests.pipeline.publish.projects import Checkout


@pytest.fixture
def project(tmp_path, monkeypatch):
    (root := tmp_path / "Zoë's project").mkdir()
    (root / "module.c").touch()
    (root / "pyproject.toml").write_text(
        "[project]\nname = 'module'\nversion = '1'\nrequires-python = '>=3.9'\n"
    )
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def plan(project, capsys):
    def show(text=None, version=2):
        if text:
            (project / "release.yaml").write_text(f"version: {version}\n{text}\n")
        capsys.readouterr()
        assert main(["plan", "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return show


def builders(plan):
    return {artifact["identifier"]: artifact["builder"] for artifact in plan["artifacts"]}


def runners(plan, job):
    return {row["target"]: row["runner"] for row in plan["matrix"][job]}


def test_init_plans_each_system_with_its_own_compiler(plan, capsys):
    assert main(["init"]) == 0
    assert "leaves out cp39-*: the project supports it" in capsys.readouterr().err
    planned = plan()
    assert runners(planned, "cibuildwheel") == {
        **dict.fromkeys(["linux-x86_64", "musllinux-x86_64"], "ubuntu-24.04"),
        **dict.fromkeys(["linux-aarch64", "musllinux-aarch64"], "ubuntu-24.04-arm"),
        **dict.fromkeys(["macos-arm64", "macos-universal2"], "macos-15"),
        **dict.fromkeys(["windows-x86_64", "windows-i686"], "windows-2022"),
        "macos-x86_64": "macos-15-intel",
        "windows-arm64": "windows-11-arm",
    }
    assert runners(planned, "verify") == {"linux-aarch64": "ubuntu-24.04-arm"}
    assert [*runners(planned, "musl")] == ["musllinux-x86_64", "musllinux-aarch64"]
    made = builders(planned)
    assert len(made) == 8 * 10 + 1 and not planned["left_out"]
    for identifier in ("cp315-manylinux_x86_64", "cp314t-musllinux_aarch64"):
        assert made[identifier] == "backend"
    for identifier in ("cp315-manylinux_aarch64", "cp315t-manylinux_x86_64", "cp310-win32"):
        assert made[identifier] == "cibuildwheel"


def test_init_plans_pypy_for_a_project_that_enables_it(project, plan):
    with (project / "pyproject.toml").open("a") as file:
        file.write("[tool.cibuildwheel]\nenable = ['pypy']\n")
    assert main(["init", "--target=windows-x86_64,windows-i686"]) == 0
    assert builders(planned := plan())["pp311-win_amd64"] == "cibuildwheel"
    assert [*planned["left_out"]] == ["pp311-win32", "pp312-win32"]


def test_any_target_can_have_either_builder(plan):
    planned = plan(
        "targets: [linux-x86_64, linux-armv7, windows-x86_64, macos-arm64]\n"
        "wheels: {python: [3.12, 3.15], builder: {'*': cibuildwheel, windows-*: backend}}"
    )
    assert {name for name, builder in builders(planned).items() if builder == "backend"} == {
        "cp312-win_amd64"
    }
    assert planned["left_out"] == {"cp315-win_amd64": "only cibuildwheel has such a Python"}
    jobs = {job["target"]: job["emulated"] for job in planned["matrix"]["cibuildwheel"]}
    assert jobs == {"linux-x86_64": False, "linux-armv7": True, "macos-arm64": False}
    assert runners(planned, "verify") == {"windows-x86_64": "windows-2022"}


def test_a_pure_project_and_a_version_1_file_keep_the_backend(project, plan):
    old = plan("wheels: {targets: [windows-x86_64]}", version=1)
    assert {*builders(old).values()} == {"backend"}
    assert [*old["left_out"]] == ["cp39-*", "cp315-win_amd64", "cp315t-win_amd64"]
    (project / "module.c").unlink()
    assert {*builders(plan("targets: [macos-arm64]\nwheels: {}")).values()} == {"backend"}


@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.parametrize("folder", ["src", "ignored", "tests", "build/temp.linux"])
def test_the_checkout_and_its_snapshot_agree_on_native_code(project, tmp_path, folder, in_git):
    (project / ".gitignore").write_text("/ignored/\n")
    source = shutil.move(project / "module.c", tmp_path)
    if in_git:
        Checkout(project).start()
    (project / folder).mkdir(parents=True)
    shutil.move(source, project / folder)
    (copy := tmp_path / "copy").mkdir()
    expected = folder == "src" or (folder == "ignored" and not in_git)
    assert take_snapshot(project, copy).has_native_code == expected
    assert has_native_code(project) == has_native_code(copy) == expected


def test_a_chain_takes_one_builders_wheels(plan):
    matrix = plan(
        "targets: [linux-aarch64, windows-x86_64]\nwheels: {python: [3.14, 3.15]}\n"
        "workflow:\n  staged:\n"
        "    - {target: windows-x86_64, only: wheels, runner: windows-2025, time_limit: 5h}\n"
        "    - {target: linux-aarch64, only: wheels, runner: ubuntu-24.04, time_limit: 5h}"
    )["matrix"]
    assert [matrix[key]["cibuildwheel"] for key in ("staged", "staged_2")] == ["only", "skip"]
    assert [job["target"] for job in matrix["cibuildwheel"]] == ["linux-aarch64"]
    assert not matrix["build"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wheels: {libraries: [zlib]}", "cannot honour `wheels.libraries`"),
        ("wheels: {test_timeout: 2h}", "cannot honour `wheels.test_timeout`"),
        ("wheels: {before_all: make P=$LCE_BUILD_PREFIX}", "variables in `wheels.before_all`"),
        ("wheels: {glibc: 2.24, builder: cibuildwheel}", "cannot honour this `wheels.glibc`"),
        ("wheels: {builder: msvc}", "expected backend or cibuildwheel, not 'msvc'"),
        ("wheels: {builder: {win: backend}}", "no target matches 'win'"),
        ("program: {cmake_target: a}", "windows-i686 can have only the wheels"),
        (
            "wheels: {}\nworkflow: {staged: [{target: windows-i686, only: wheels, "
            "runner: ubuntu-24.04, time_limit: 1h}]}",
            "cannot build for windows-i686 on ubuntu-24.04",
        ),
    ],
)
def test_what_cibuildwheel_cannot_do_is_refused_by_name(project, text, message):
    file = project / "release.yaml"
    file.write_text(f"version: 2\ntargets: [linux-x86_64, windows-i686]\n{text}\n")
    with pytest.raises(UsageError) as error:
        job_matrix(read_plan(file))
    assert message in str(error.value)


def test_a_setting_that_cibuildwheel_lacks_only_leaves_out_the_pythons_that_we_lack(plan):
    planned = plan("targets: [linux-aarch64]\nwheels: {python: [3.14, 3.15], libraries: [zlib]}")
    assert builders(planned) == {"cp314-manylinux_aarch64": "backend"}
    assert "`wheels.libraries`" in planned["left_out"]["cp315-manylinux_aarch64"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("wheel --target=linux-aarch64 --python=3.14,3.15", "cannot build cp315-manylinux_aarch64"),
        ("wheel --target=linux-x86_64 --python=pypy3.11", "cannot build pp311-manylinux_x86_64"),
        ("wheel --target=windows-arm64", "only cibuildwheel builds for windows-arm64"),
        ("release --target=macos-arm64", "must build wheels for macos-arm64 on such a machine"),
        ("release --cibuildwheel=skip", "leaves nothing to build"),
    ],
)
def test_a_wheel_that_is_asked_for_in_vain_is_an_error(example, plan, capsys, command, message):
    plan("targets: [macos-arm64]\nwheels: {}")
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err


def test_a_wheel_is_matched_to_the_build_that_makes_it():
    universal = "a-1-cp312-cp312-macosx_10_13_universal2.whl"
    assert covers(universal, "cp312-macosx_arm64")
    assert not is_made_for(universal, "cp312-macosx_arm64")
    assert is_made_for(universal, "cp312-macosx_universal2")
    assert is_made_for("a-1-pp311-pypy311_pp80-win_amd64.whl", "pp311-win_amd64")
    assert not is_made_for("a-1-cp310-abi3-win_amd64.whl", "pp311-win_amd64")
