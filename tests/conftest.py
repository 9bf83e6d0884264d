"""Fixtures for every test: the pinned tools, and a build of the engine."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from lce_build.build.options import BuildOptions
from lce_build.config.release_file import read_plan
from lce_build.config.tool_lock import read_lock
from lce_build.release.in_place import build_cmake
from lce_build.toolchains.provision import provision

ROOT = Path(__file__).resolve().parent.parent

# A run in the background of a script, or under nohup, inherits these signals ignored, and would
# pass that on to the processes that tests stop with them.
for number in signal.Signals:
    if number.name in ("SIGINT", "SIGHUP"):
        signal.signal(number, signal.default_int_handler)
# A wheel's links follow it, and a test must give the same result on GitHub as elsewhere.
os.environ.pop("GITHUB_REPOSITORY", None)


@pytest.fixture(scope="session")
def require():
    """`require(available, what)` skips a test that lacks something, but fails it under CI."""

    def check(available, what):
        if not available:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

    return check


class PinnedTools:
    """Each attribute is the path of a tool in toolchains/lock.json, installed on first use."""

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return provision(read_lock(ROOT).tool(name)).entry


@pytest.fixture(scope="session")
def build_tools():
    """Has the programs `.cmake`, `.ninja` and `.zig`, and the include folder `.headers`."""
    return PinnedTools()


@pytest.fixture(scope="session")
def host_compiler(require):
    require(os.environ.get("CXX") or shutil.which("c++"), "a C++ compiler")


@pytest.fixture(scope="session")
def engine_build(request):
    """The folder that holds liblce.so and lce_benchmark_model, built for this machine."""
    if chosen := os.environ.get("LCE_TEST_BUILD"):
        return Path(chosen).resolve()
    request.getfixturevalue("host_compiler")
    return build_cmake(read_plan(ROOT / "release.yaml"), BuildOptions())


@pytest.fixture(scope="session")
def tools_path(build_tools):
    """A PATH entry for the pinned CMake and Ninja."""
    return f"{build_tools.cmake.parent}:{build_tools.ninja.parent}"
