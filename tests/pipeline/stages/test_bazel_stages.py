"""`lce-build bazel --checkpoint`, with real Bazel and the host toolchain."""

import json
import re
import shutil
import subprocess

import psutil
import pytest

from benchmarks.governor.stock_bazel import stock_bazel
from lce_build.config.tool_lock import read_lock
from lce_build.platforms.host import host_name
from tests.pipeline.memory.projects import ROOT, BazelProject, wait_until_ended

from .support import Stages

pytestmark = [pytest.mark.slow, pytest.mark.extended]


@pytest.fixture
def project(require, tmp_path):
    pinned = host_name() in read_lock(ROOT).tool("bazel").hosts
    require(pinned and shutil.which("gcc"), "GCC, on a machine that Bazel is pinned for")
    with stock_bazel(tmp_path / "tool", tmp_path / "source") as environment:
        project = BazelProject(
            tmp_path, {**environment, "LCE_BUILD_CACHE": str(tmp_path / "cache")}
        )
        project.output = tmp_path / "tool" / "output"
        (project.source / ".bazelrc").write_text(f"build --repo_env=CC={project.compiler}\n")
        yield project


def finished(project):
    return sorted(name for name, endings in project.endings().items() if "finished" in endings)


def test_a_fresh_machine_compiles_only_what_is_unfinished_or_changed(project):
    stages = Stages(project)
    project.add(a="", b="", slow=stages.gate("2"))
    server = psutil.Process(int(project.bazel("info", "server_pid")))

    def has_compiled_the_rest():
        objects = list(project.output.glob("execroot/*/bazel-out/*/bin/_objs/app/*.o"))
        saved = stages.content().get("disk_cache", {})
        return len(objects) == 3 and sum(name.startswith("ac/") for name in saved) >= 3

    stages.run_until(has_compiled_the_rest)
    assert finished(project) == ["a.c", "b.c", "main.c"]
    wait_until_ended([server])

    subprocess.run(["chmod", "-R", "u+w", project.output], check=True)
    for link in project.source.glob("bazel-*"):
        link.unlink()
    stages.fresh_machine()
    project.environment["LCE_BUILD_CACHE"] = str(project.folder / "another cache")
    stages.open("2")
    with (project.source / "b.c").open("a") as file:
        file.write("int changed;\n")
    assert re.search(r"\b2 disk cache hit", stages.run())
    assert finished(project) == ["app", "b.c", "slow.c"]
    assert stages.told_actions() == ["finished=false", "finished=true"]
    assert any(key.endswith("/a.pic.o") for key in json.loads(project.history.read_text())["jobs"])
