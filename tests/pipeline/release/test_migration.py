"""Each release.yaml that a released lce-build read or wrote opens whole."""

from dataclasses import replace
from pathlib import Path

import pytest

from lce_build.builders import artifacts_of
from lce_build.config.plan import Chain
from lce_build.config.release_file import read_plan
from lce_build.system.errors import UsageError
from lce_build.workflow.jobs import job_matrix
from tests.pipeline.core.support import ROOT

STORED = Path(__file__).with_name("version-1")
ADDER = ROOT / "examples/wheels/setuptools"


def files(plan):
    return [artifact.file or artifact.identifier for artifact in artifacts_of(plan)]


def test_the_engines_last_file_gives_todays_plan_less_what_is_new():
    old, new = read_plan(STORED / "engine-57a5dd0.yaml", ROOT), read_plan(ROOT / "release.yaml")
    program = replace(new.program, test_arguments=None)
    verify = replace(new.verify_section, benchmark=None)
    assert old == replace(
        new, library=None, image=None, program=program, verify_section=verify, lce_build=None
    )


def test_a_projects_own_platforms_and_tags_are_kept():
    plan = read_plan(STORED / "engine-6d20bff.yaml", ROOT)
    assert plan.bazel.platform(plan.target("linux-armv7")).label == "//toolchains:linux-armv7"
    assert plan.workflow.chains == (Chain("windows-x86_64", "programs", "windows-2022", "5h30m"),)
    plan = read_plan(STORED / "bazel.yaml", ROOT / "examples/wheels/bazel")
    tags = ["manylinux_2_17_x86_64", "musllinux_1_2_x86_64"]
    assert files(plan) == [f"adder-1.0-py3-none-{tag}.whl" for tag in tags]
    assert "adder.add" in plan.wheels.test_command


def test_what_init_wrote_builds_what_it_demands():
    plan = read_plan(STORED / "init.yaml", ADDER)
    assert files(plan) == [*plan.publish.wheels_for, "sdist"]
    assert len(plan.publish.wheels_for) == 14
    matrix = job_matrix(plan)
    assert matrix["build"][0] == {
        "target": "linux-x86_64",
        "only": "wheels",
        "runner": "ubuntu-24.04",
    }
    assert len(matrix["verify"]) == 4 and not plan.workflow.dev_versions


def test_a_file_of_assets_builds_nothing():
    plan = read_plan(STORED / "tally.yaml", ROOT / "examples/tally")
    assert (files(plan), plan.publish.assets) == ([], ("tally-1.0.0.tar.gz",))


def read(text, tmp_path):
    (tmp_path / "release.yaml").write_text(text)
    return read_plan(tmp_path / "release.yaml", ADDER)


def test_programs_and_wheels_keep_their_own_targets(tmp_path):
    plan = read(
        """\
version: 1
targets: {linux-armv7: {bazel_platform: "//:a", wheel_platform: linux_armv7l, program: tool}}
cmake: {targets: [a], program: a}
wheels: {targets: [windows-x86_64], python: [3.12]}
workflow: {builder: big}
""",
        tmp_path,
    )
    assert files(plan) == ["cp312-win_amd64", "tool"]
    assert job_matrix(plan)["verify"] == []


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("wheel: {}", "unknown key 'wheel'. Did you mean 'wheels'?"),
        ("wheels: {targets: [all]}", "unknown key 'targets'"),
        ("targets: {linux-x86_64: {}}", "expected a list"),
        ("targets: [linux-arm64]", "there is no target 'linux-arm64'"),
        ("image: {}", "Add a `program` section"),
        ("library: {skip: [solaris-*]}", "no target matches"),
        ("program: {cmake_target: a, files: {windows: a.exe}}", "no target 'windows'"),
    ],
)
def test_version_2_has_one_way_to_say_each_thing(tmp_path, section, message):
    with pytest.raises(UsageError, match=r"release\.yaml:2: ") as error:
        read(f"version: 2\n{section}\n", tmp_path)
    assert message in str(error.value)
