import re

import pytest

from lce_build.drivers.bazel_pinned import prepare_bazel
from lce_build.host import host_name
from lce_build.toolchains.lock import read_lock

from .support import ROOT, nox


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
    bazel = prepare_bazel(ROOT, read_lock(ROOT))
    try:
        result = nox(ROOT, "build_wheel", CC="/bin/false", CXX="/bin/false")
    finally:
        bazel.shutdown()
    return ROOT / "dist" / re.search(r"^Built .*/(.*\.whl)$", result.stderr, re.MULTILINE)[1]
