"""A standalone program that has no known answers."""

import subprocess
from dataclasses import replace

import pytest

from lce_build.platforms.table import PLATFORMS
from lce_build.verify.program import verify_program
from lce_build.verify.report import Method

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("only_this_cpu")]

READER = """\
#include <stdio.h>
int main(int count, char** words) { return count == 2 && fopen(words[1], "r") ? 0 : 3; }
"""


def verify(stand_ins, program, arguments, target="linux-x86_64"):
    plan = replace(stand_ins.plan, verify_section=None)
    return verify_program(program, PLATFORMS[target], plan, arguments)


@pytest.mark.parametrize("target", ["linux-x86_64", "musllinux-x86_64"])
def test_it_runs_in_the_project_and_must_exit_0(stand_ins, host_compiler, tmp_path, target):
    program = tmp_path / "reader"
    command = ["cc", "-static", "-xc", "-", "-o", program]
    subprocess.run(command, input=READER, text=True, check=True)
    report = verify(stand_ins, program, ["LICENSE"], target)
    assert (report.passed, report.method, report.checks[-1].name) == (True, Method.NATIVE, "run")
    last = verify(stand_ins, program, ["absent"], target).checks[-1]
    assert (last.name, last.passed) == ("run", False)
    assert f"exited with code 3 for {target}" in last.detail


def test_without_arguments_it_is_only_inspected(stand_ins):
    report = verify(stand_ins, stand_ins.program("linux-x86_64"), None)
    assert (report.passed, report.method) == (True, Method.INSPECTED)
    assert report.checks[-1].passed is None
    assert "add `program.test_arguments` to release.yaml" in report.checks[-1].detail
