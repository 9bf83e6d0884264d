"""A random project that changes between two stages gives the files of a clean, bare build.

LCE_TEST_SEEDS says how many projects to try. `-k` picks by seed, tool, change or first oddity.
"""

import bz2
import gzip
import hashlib
import lzma
import os
import re
import shutil
import sys
import zlib
from contextlib import suppress
from pathlib import Path

import pytest

import lce_build
from tests.pipeline.stages.random_oddities import ODDITIES
from tests.pipeline.stages.random_projects import SECRET, SYSTEM_PATH, Checkout, project_of

pytestmark = pytest.mark.slow

PROJECTS = [project_of(seed) for seed in range(int(os.environ.get("LCE_TEST_SEEDS", "6")))]


@pytest.fixture(scope="module")
def variables(require, tmp_path_factory):
    """What lce-build itself needs in its environment."""
    require(sys.platform == "linux", "Linux")
    for program in ("gcc", "make", "ccache", "git", "python3"):
        require(shutil.which(program, path=SYSTEM_PATH), program)
    require(Path("/usr/lib/python3/dist-packages/setuptools").is_dir(), "python3-setuptools")
    return {
        "LCE_BUILD_CACHE": str(tmp_path_factory.mktemp("cache")),
        "PYTHONPATH": str(Path(lce_build.__file__).parent.parent),
    }


def differences(one, other):
    names = one.outputs | other.outputs
    return sorted(name for name in names if one.outputs.get(name, 0) != other.outputs.get(name, 0))


def must_differ(project):
    if project.change == "move":
        return any(ODDITIES[name].shows_path for name in project.oddities)
    return project.change == "number"


def must_reuse(project):
    return all(ODDITIES[name].is_plain for name in project.oddities)


def contents(checkpoint):
    """Yields each file of a checkpoint, as it is and decompressed."""
    for path in filter(Path.is_file, checkpoint.rglob("*")):
        content = path.read_bytes()
        yield content
        for module in (zlib, gzip, bz2, lzma):
            with suppress(zlib.error, lzma.LZMAError, OSError, EOFError, ValueError):
                yield module.decompress(content)


@pytest.mark.parametrize("project", PROJECTS, ids=str)
def test_a_resumed_build_equals_a_clean_one(project, variables, tools_path, tmp_path):
    root, checkpoint = tmp_path / "machine", tmp_path / "checkpoint"
    print(repr(project))
    first = Checkout(project, root, 1, tools_path).build_in_stage(checkpoint, variables)
    print("Stage 1:", first.log, sep="\n")
    assert first.status == 0
    stored = [*contents(checkpoint)]
    resumed = Checkout(project, root, 2, tools_path).build_in_stage(checkpoint, variables)
    print("Stage 2:", resumed.log, sep="\n")
    clean = Checkout(project, root, 2, tools_path).build_bare()
    print("Clean build:", clean.log, sep="\n")

    breaks = project.change == "number" and project.first == "header_vanishes"
    assert bool(clean.status) == breaks, "the generator is wrong"
    assert resumed.status == int(breaks)
    wrong = differences(resumed, clean)
    assert not wrong, f"the resumed build differs from the clean one in {wrong}"
    if must_differ(project):
        assert differences(first, clean), "the change had no effect"
    elif project.change == "machine":
        assert not differences(first, clean), "the first stage differs from the clean build"
    if must_reuse(project):
        assert re.search(r"took [1-9]\d* finished job", resumed.log), "nothing was reused"
        assert any(b"plain.c" in content for content in stored), "the checkpoint is unreadable"

    digest = hashlib.sha256(SECRET.encode())
    for content in [*stored, *contents(checkpoint)]:
        for trace in (SECRET.encode(), digest.digest(), digest.hexdigest().encode()):
            assert trace not in content, "the checkpoint gives a secret away"
    shutil.rmtree(tmp_path)  # A thousand of them would fill a small disk.
