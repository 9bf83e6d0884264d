"""The environments that bootstrap.py and nox make."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from lce_build.system.environments import pinned_python, python_of
from lce_build.system.errors import BuildError
from lce_build.system.files import sha256_of

from .packages import publish_wheel
from .support import ROOT

pytestmark = pytest.mark.slow


def pin(mirror, folder, version):
    wheel = publish_wheel(mirror, "helper", {"helper.py": f"print({version!r})"}, version)
    requirements = folder / "build.txt"
    requirements.write_text(f"helper=={version} --hash=sha256:{sha256_of(wheel)}\n")
    return requirements


def installed_version(python):
    return subprocess.check_output([python, "-c", "import helper"], text=True).strip()


def test_environment_is_reused_until_its_requirements_change(mirror, tmp_path):
    requirements = pin(mirror, tmp_path, "1.0")
    python = pinned_python(requirements)
    mirror.requests.clear()
    assert pinned_python(requirements) == python
    assert mirror.requests == []
    assert installed_version(pinned_python(pin(mirror, tmp_path, "2.0"))) == "2.0"
    assert installed_version(python) == "1.0"


def test_python_without_ensurepip_borrows_its_pip(mirror, tmp_path, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "ensurepip" else find_spec(name)
    )
    assert installed_version(pinned_python(pin(mirror, tmp_path, "1.0"))) == "1.0"


def test_environment_outlives_the_link_that_python_was_started_by(tmp_path):
    (link := tmp_path / "python").symlink_to(Path(sys.executable).resolve())
    code = "import pathlib, sys; from lce_build.system.environments import create_empty; "
    code += "create_empty(pathlib.Path(sys.argv[1]))"
    variables = {**os.environ, "PYTHONPATH": str(ROOT / "build_tools")}
    subprocess.run([link, "-c", code, tmp_path / "made"], env=variables, check=True)
    link.unlink()
    assert subprocess.call([python_of(tmp_path / "made"), "-c", ""]) == 0


def test_package_with_another_hash_is_refused(mirror, tmp_path):
    requirements = pin(mirror, tmp_path, "1.0")
    publish_wheel(mirror, "helper", {"helper.py": "print('swapped')"})
    with pytest.raises(BuildError, match="DO NOT MATCH THE HASHES"):
        pinned_python(requirements)
