import os
import re
import shutil
from pathlib import Path

import pytest

from lce_build.config.tool_lock import lock_with_defaults, read_lock
from lce_build.platforms.host import host_name
from lce_build.system.cache import cache_folder
from lce_build.system.environments import pinned_python
from lce_build.toolchains.provision import provision

from .support import ROOT, miniature_project, nox, offline, run


@pytest.fixture(scope="session")
def c_api():
    header = (ROOT / "larq_compute_engine/native/include/lce.h").read_text()
    return set(re.findall(r"^LCE_API [^(]*\b(lce_\w+)\(", header, re.MULTILINE))


@pytest.fixture(scope="session")
def bazel_host(require):
    require(
        host_name() in read_lock(ROOT).tool("bazel").hosts, "a machine that Bazel is pinned for"
    )


@pytest.fixture(scope="session")
def release_wheel(bazel_host):
    """The engine's wheel, made by the README's command with a host compiler that always fails."""
    result = nox(ROOT, "build_wheel", CC="/bin/false", CXX="/bin/false")
    return ROOT / "dist" / re.search(r"^Built .*/(.*\.whl)$", result.stderr, re.MULTILINE)[1]


def link_or_copy(source, destination):
    # The files of zig's cache are rewritten in place. Its sources get new inodes, as they do when
    # a workflow restores them.
    is_shareable = "/ziglang/cache/" not in source and "/libcxx/src/" not in source
    if is_shareable and Path(source).stat().st_dev == Path(destination).parent.stat().st_dev:
        os.link(source, destination)
    else:
        shutil.copy2(source, destination)


def copy_what_stays(source, destination):
    """Another worker's zig or pip may have temporary files there."""
    try:
        shutil.copytree(source, destination, symlinks=True, copy_function=link_or_copy)
    except shutil.Error as error:
        if any(Path(missed).exists() for missed, _, _ in error.args[0]):
            raise


@pytest.fixture(scope="session")
def awkward_project(tmp_path_factory, release_wheel, require):
    """A miniature project and a filled cache, under a path with a space and an accent."""
    require(shutil.which("git"), "git")
    folder = tmp_path_factory.mktemp("awkward") / "Zoë's files"
    project = miniature_project(folder / "check out")
    lock = lock_with_defaults(ROOT)
    tools = [provision(lock.tool(name)).root for name in ("bazel", "zig", "headers", "cp311")]
    python = pinned_python(ROOT / "requirements" / "build.txt")
    for part in (*tools, python.parents[1], cache_folder("dependencies")):
        copy_what_stays(part, folder / "caché" / part.relative_to(cache_folder("")))
    (folder / "copied").touch()
    run("git", "init", "--quiet", project)
    with (project / ".gitignore").open("a") as ignored:
        ignored.write("local_*\n")
    return project


@pytest.fixture(scope="session")
def first_dist(awkward_project, tmp_path_factory):
    offline(awkward_project, "build_wheel")
    return shutil.copytree(awkward_project / "dist", tmp_path_factory.mktemp("first") / "dist")


@pytest.fixture
def delivered(awkward_project, first_dist):
    """A good wheel in dist/, and the library's source, which the test may change."""
    shutil.rmtree(awkward_project / "dist")
    (wheel,) = shutil.copytree(first_dist, awkward_project / "dist").glob("*.whl")
    source = awkward_project / "larq_compute_engine/native/api.cc"
    original = source.read_text()
    yield wheel, source
    source.write_text(original)
