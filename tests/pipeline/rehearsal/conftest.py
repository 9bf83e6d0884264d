import shutil

import pytest

from lce_build.platforms.host import host_name


@pytest.fixture(scope="session")
def rehearsal_host(require):
    require(host_name() == "linux-x86_64" and shutil.which("git"), "git, on x86-64 Linux")
