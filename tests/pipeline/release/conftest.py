import shutil

import pytest

from tests.pipeline.wheels.conftest import example

__all__ = ["example"]


@pytest.fixture(autouse=True)
def git(require):
    require(shutil.which("git"), "git")
