"""`lce-build verify` in a project, as the workflow runs it on a real machine."""

import json

import pytest

from tests.pipeline.verify.test_any_wheel import METADATA, pack

SETTINGS = """
[[tool.cibuildwheel.overrides]]
select = "cp311-*"
test-command = "python -V"
"""


@pytest.mark.slow
def test_each_wheel_gets_its_own_python_and_its_own_tests(example):
    package = example("setuptools")
    package.append("pyproject.toml", SETTINGS)
    (package.root / "release.yaml").write_text(
        "version: 1\nwheels: {python: ['3.10', '3.11', '3.12'], test_skip: ['cp312-*']}\n"
    )
    package.dist.mkdir()
    for abi in ("cp311", "cp312"):
        tag, metadata = f"{abi}-{abi}-manylinux_2_17_x86_64", METADATA.replace("thing", "adder")
        pack(package.dist, tag, {"adder.py": b""}, metadata, stem="adder-1")
    reports = json.loads(package.lce_build("verify", "--json").stdout)["files"]
    older, newer = ({row["name"]: row["detail"] for row in each["checks"]} for each in reports)
    assert older["tests"].startswith("Python 3.11.")
    assert "Python 3.12" in newer["install"] and "tests" not in newer
