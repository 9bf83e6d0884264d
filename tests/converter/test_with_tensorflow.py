"""Runs with_tensorflow/ in the environment of requirements/convert.txt.

Larq needs NumPy 1, so it cannot share the environment of the other tests.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from lce_build.environments import pinned_python

FOLDER = Path(__file__).resolve().parent / "with_tensorflow"
ROOT = FOLDER.parents[2]


@pytest.mark.slow
def test_real_models(require, engine_build):
    require(sys.version_info < (3, 13), "Python 3.12 or older, for the NumPy that Larq needs")
    python = pinned_python(ROOT / "requirements" / "convert.txt")
    environment = {**os.environ, "LCE_LIBRARY": str(engine_build / "liblce.so")}
    command = [
        python,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "--confcutdir",
        FOLDER,
        FOLDER,
    ]
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
