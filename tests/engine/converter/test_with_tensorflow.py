"""Runs with_tensorflow/ in the environment of requirements/convert.txt.

That keeps TensorFlow out of the other tests, which show that they do not need it.
"""

import os
import subprocess
from pathlib import Path

import pytest

from lce_build.system.environments import pinned_python

FOLDER = Path(__file__).resolve().parent / "with_tensorflow"
ROOT = FOLDER.parents[3]


@pytest.mark.slow
@pytest.mark.extended
def test_real_models(engine_build):
    python = pinned_python(ROOT / "requirements" / "convert.txt")
    environment = {**os.environ, "LCE_LIBRARY": str(engine_build / "liblce.so")}
    environment.pop("PYTEST_ADDOPTS", None)  # A shared --basetemp would be emptied.
    options = ["-q", "-p", "no:cacheprovider", "--confcutdir", FOLDER]
    command = [python, "-m", "pytest", *options, FOLDER]
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
