import json

import pytest

from tests.engine.builds.support import run

STAGED = """\
  staged:
    - {target: windows-x86_64, runner: ubuntu-24.04, time_limit: 5h}
    - {target: linux-aarch64, runner: ubuntu-24.04, time_limit: 4h}
"""


def plan_of(package):
    return json.loads(package.lce_build("plan", "--json").stdout)


def test_the_release_must_hold_what_the_matrix_builds(example):
    package = example("setuptools")
    package.lce_build("init", "--target=windows-x86_64", "--python=3.13,3.14,3.14t")
    plan = plan_of(package)
    assert plan["publish"]["wheels_for"] == ["cp313-win_amd64", "cp314-win_amd64"]
    assert [job["runner"] for job in plan["matrix"]["verify"]] == ["windows-2022"]


def test_a_pure_package_is_built_once(example):
    package = example("setuptools")
    (package.root / "adder.c").unlink()
    package.lce_build("init")
    plan = plan_of(package)
    assert (plan["publish"]["wheels_for"], len(plan["matrix"]["build"])) == (["any"], 1)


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
    package.lce_build("init")
    package.append("release.yaml", more)
    package.lce_build("init", "--force")
    assert len(plan_of(package)["matrix"]["build"]) == 7 - chains
    workflow = package.root / ".github/workflows/release.yml"
    assert workflow.read_text().count("stage.yml") == 3 * chains
    (package.root / ".git").mkdir()  # actionlint finds the local actions by it.
    run(build_tools.actionlint, "-shellcheck=", "-pyflakes=", cwd=package.root)
