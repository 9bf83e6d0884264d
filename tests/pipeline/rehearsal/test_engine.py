"""Rehearsals of this project's own release."""

import json
import shutil

import pytest
import yaml

from lce_build.config.release_file import read_plan
from lce_build.rehearsal.act import read_workflow
from lce_build.rehearsal.origin import Scope, redirect, rehearsed_release_file
from lce_build.system.errors import UsageError
from tests.engine.builds.support import ROOT, copy_project

from .support import Rehearsal

LINUX, WINDOWS = "linux-x86_64", "windows-x86_64"


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.xdist_group("rehearsal")
def test_a_tag_publishes_the_linux_and_windows_wheels(rehearsal_host, require):
    require(shutil.which("wine"), "Wine")
    run = Rehearsal(ROOT, "--only=wheels", f"--target={LINUX}", f"--target={WINDOWS}")
    result, _, how = run.jobs[f"Verify {WINDOWS} on windows-2022"]
    assert (result, how.partition(",")[0]) == ("success", "under Wine")
    assert "Installing the Python packages" in run.log(f"Verify {WINDOWS} on windows-2022")

    plan = read_plan(ROOT / "release.yaml")
    wheels = {name: plan.bazel.file_name(plan.target(name)) for name in (LINUX, WINDOWS)}
    assert f"pip chose {wheels[LINUX]} from the index, and it passed" in run.output
    assert {name for name in run.released() if name.endswith(".whl")} == set(wheels.values())
    manifest = json.loads((run.folder / "release/manifest.json").read_text())
    (windows,) = (it for it in manifest["files"] if it["name"] == wheels[WINDOWS])
    assert {"method": "emulated", "host": WINDOWS} in windows["verification"]


@pytest.fixture
def project(tmp_path):
    return copy_project(tmp_path / "project")


def test_no_real_address_survives_however_it_is_spelled(project):
    path = project / "release.yaml"
    addresses = "Api-URL: https://a.invalid\n  INDEX listing: https://b.invalid\n  Repository: c/d"
    text = path.read_text().replace("index: pypi", f"Index: https://e.invalid\n  {addresses}")
    path.write_text(text.replace("\npublish:", "\nPublish:"), "utf-8-sig", newline="\r\n")
    document = rehearsed_release_file(read_plan(path), Scope((WINDOWS,), stage_limit="90s"))
    path.write_text(yaml.safe_dump(redirect(document, "http://127.0.0.1:1", "http://127.0.0.1:2")))
    assert ".invalid" not in path.read_text()
    plan = read_plan(path)
    assert (plan.publish.api_url, plan.publish.repository) == ("http://127.0.0.1:1", None)
    assert plan.publish.index.startswith("http://127.0.0.1:2")
    assert [it.name for it in plan.targets] == list(plan.workflow.verifiers) == [WINDOWS]
    assert plan.workflow.chains[0].time_limit == "90s"


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        (Scope(("windows",)), "Did you mean 'windows-x86_64'"),
        (Scope(stage_limit="90"), "--stage-limit: "),
        (Scope((LINUX,), stage_limit="90s"), "nothing in this rehearsal is built in stages"),
    ],
)
def test_a_bad_scope_is_refused(scope, message):
    with pytest.raises(UsageError, match=message):
        rehearsed_release_file(read_plan(ROOT / "release.yaml"), scope)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("actions/setup-python@", "actions/setup-go@", "uses actions/setup-go"),
        ("python-version: $", "python-version-file: $", "`python-version-file`, which its"),
        ("runs:", "runs: [", "cannot read"),
    ],
)
def test_what_has_no_stand_in_is_refused_before_act_fetches_it(project, old, new, message):
    path = project / ".github/actions/prepare/action.yml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UsageError, match=message):
        read_workflow(project)
