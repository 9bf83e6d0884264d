import pytest

from lce_build.toolchains.lock import read_lock
from lce_build.toolchains.provision import provision

from .projects import ROOT


@pytest.fixture(scope="session")
def tools_path():
    """A PATH entry for the pinned CMake and Ninja."""
    lock = read_lock(ROOT)
    return ":".join(str(provision(lock.tool(name)).entry.parent) for name in ("cmake", "ninja"))
