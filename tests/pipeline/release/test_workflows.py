"""What the workflow files must say, where no rehearsal could tell."""

import re
from fnmatch import fnmatchcase

import pytest
import yaml

from lce_build.config.release_file import read_plan
from tests.pipeline.publish.projects import ROOT

LCE_BUILD = "python build_tools/lce_build/pinned.py "


def load(path):
    return yaml.safe_load((ROOT / path).read_text())


@pytest.mark.parametrize("file", ["release.yml", "stage.yml", "tests.yml"])
def test_workflows_hold_no_logic_and_every_job_has_limits(file):
    workflow = load(f".github/workflows/{file}")
    assert workflow["permissions"] == {}
    for name, job in workflow["jobs"].items():
        assert name == "publish" or job["permissions"] == {"contents": "read"}
        assert "uses" in job or job["timeout-minutes"] <= 360
        for step in job.get("steps", []):
            for line in step.get("run", "").splitlines():
                assert line.startswith((LCE_BUILD, "sudo apt-get ", ".ci/run"))
                assert not re.search(r"\$[{(]|[;&|`]", line)


def test_the_projects_tag_starts_the_workflow():
    """act ignores this filter."""
    (pattern,) = load(".github/workflows/release.yml")[True]["push"]["tags"]  # YAML's `on`.
    assert fnmatchcase(read_plan(ROOT / "release.yaml").tag, pattern)


def test_only_the_job_that_publishes_may_write_or_sign():
    permissions = load(".github/workflows/release.yml")["jobs"]["publish"]["permissions"]
    assert permissions == dict.fromkeys(["contents", "id-token", "attestations"], "write")


def test_a_pull_request_is_built_and_never_published():
    workflow = load(".github/workflows/release.yml")
    assert "pull_request" in workflow[True]
    assert workflow["jobs"]["publish"]["if"].endswith("&& github.event_name == 'push' }}")


def test_a_tag_uses_no_cache():
    steps = [
        step
        for file in (ROOT / ".github").rglob("*.yml")
        for job in [*load(file).get("jobs", {}).values(), load(file).get("runs", {})]
        for step in job.get("steps", [])
        if step.get("uses", "").startswith("actions/cache") or "cache" in step.get("with", {})
    ]
    assert len(steps) == 3
    for step in steps:
        assert re.fullmatch(r"github.event_name != 'push'( && [^|]+)?", step["if"])
        assert "hashFiles(" in step["with"]["key"]
