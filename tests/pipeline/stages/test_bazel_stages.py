"""`lce-build bazel --checkpoint`, with real Bazel and the host toolchain."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from benchmarks.governor.stock_bazel import stock_bazel
from lce_build.config.tool_lock import read_lock
from lce_build.platforms.host import host_name
from lce_build.system.files import write_atomically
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
        yield project


def finished(project):
    return sorted(name for name, endings in project.endings().items() if "finished" in endings)


def test_a_fresh_machine_compiles_only_what_is_unfinished_or_changed(project):
    stages, header = Stages(project), project.folder / "system" / "system.h"
    project.add(a="", b="", edited=stages.gate("1"), system="", slow=stages.gate("2"))
    write_atomically(header, b"int version = 1;\n")
    project.compiler.write_text(
        project.compiler.read_text().replace(" gcc ", f" gcc -isystem {header.parent} ")
    )
    with (project.source / "system.c").open("a") as file:
        file.write("#include <system.h>\n")
    edited = project.source / "edited.c"
    original = edited.read_text()

    def has_compiled_the_rest():
        if [*project.output.glob("sandbox/*/*/execroot/*/bazel-out/*/bin/_objs/app/edited*.o")]:
            edited.write_text(original.replace("return 1", "return 2"))
            stages.open("1")
        objects = [*project.output.glob("execroot/*/bazel-out/*/bin/_objs/app/*.o")]
        return len(objects) == 5 and len(stages.content()["results"]) >= 4

    stages.run_until(has_compiled_the_rest, "--jobs=3")
    assert finished(project) == ["a.c", "b.c", "edited.c", "main.c", "system.c"]
    wait_until_ended([int((project.output / "server/server.pid.txt").read_text())])

    subprocess.run(["chmod", "-R", "u+w", project.output], check=True)
    for link in project.source.glob("bazel-*"):
        link.unlink()
    edited.write_text(original)
    stages.fresh_machine()
    project.environment["LCE_BUILD_CACHE"] = str(project.folder / "another cache")
    stages.open("2")
    header.write_text("int version = 2;\n")
    with (project.source / "b.c").open("a") as file:
        file.write("int changed;\n")
    output = stages.run()
    assert re.search(r"\b2 disk cache hit", output)
    assert "compiled 2 saved jobs again: a file that they read" in output
    assert finished(project) == ["app", "b.c", "edited.c", "slow.c", "system.c"]
    assert stages.told_actions() == ["finished=false", "finished=true"]
    assert any(key.endswith("/a.pic.o") for key in json.loads(project.history.read_text())["jobs"])

    # Bazel alone would keep the object that it has.
    header.write_text("int version = 3;\n")
    stages.run()
    assert finished(project) == ["app", "system.c"]

    # What came from the checkpoint is up to date without it, and is no new work to save.
    shutil.rmtree(stages.checkpoint)
    stages.run()
    assert stages.content()["results"] == {}

    online = f"{sys.executable} -IS -c 'import _socket; _socket.socket()' && touch $@"
    commands = {"online": online, "leak": "echo $$API_TOKEN >&2; touch $@"}
    with (project.source / "BUILD").open("a") as rules:
        for name, text in commands.items():
            rules.write(f'genrule(name = "{name}", outs = ["{name}.txt"], cmd = "{text}")\n')
    output = stages.run(passing=["//:online", "//:leak", "--action_env=API_TOKEN=hunter2-0123456"])
    assert "it uses the network" in output and "1 jobs were not saved" in output
    saved = b"".join(path.read_bytes() for path in stages.checkpoint.glob("objects/*"))
    assert not re.search(rb"hunter2|online\.txt|leak\.txt", saved)
