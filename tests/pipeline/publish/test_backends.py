"""`publish.sdist_requirements`, with the real pip and an index on loopback."""

import tarfile

import pytest
from packaging.requirements import Requirement

from lce_build.cli import main
from lce_build.config.pins import read_pins
from lce_build.config.release_file import read_plan
from lce_build.config.toml_file import read_toml
from lce_build.system.files import sha256_of
from tests.pipeline.core.conftest import mirror
from tests.pipeline.core.packages import publish_wheel
from tests.pipeline.core.support import edit

from .projects import ROOT

pytestmark = pytest.mark.slow

__all__ = ["mirror"]

BACKEND = """\
import tarfile
def build_sdist(folder, config_settings=None):
    with tarfile.open(folder + "/doubler-1.0.0.tar.gz", "w:gz") as archive:
        open("PKG-INFO", "w").write("Metadata-Version: 2.1\\nName: doubler\\nVersion: 1.0.0\\n")
        for name in ("PKG-INFO", "pyproject.toml"):
            archive.add(name, "made-by-VERSION/" + name)
    return "doubler-1.0.0.tar.gz"
"""


@pytest.fixture
def pinned(doubler, mirror):
    old, _ = (
        publish_wheel(mirror, "packer", {"packer.py": BACKEND.replace("VERSION", it)}, it)
        for it in ("1.0", "2.0")
    )
    (doubler.root / "pins.txt").write_text(f"packer==1.0 --hash=sha256:{sha256_of(old)}\n")
    edit(doubler.root / "pyproject.toml", "requires = []", 'requires = ["packer"]')
    edit(doubler.root / "backend.py", "import io, os, tarfile", "import io, os, tarfile, packer")
    doubler.append("backend.py", "build_sdist = packer.build_sdist\n")
    return doubler.append("release.yaml", "publish: {sdists: [.], sdist_requirements: pins.txt}")


def test_the_pinned_backend_is_used_and_its_needs_are_checked(pinned, capsys):
    assert main(["manifest"]) == 0
    with tarfile.open(pinned.dist / "doubler-1.0.0.tar.gz") as sdist:
        assert sdist.getnames()[0] == "made-by-1.0/PKG-INFO"

    pinned.append("backend.py", "def build_sdist(*_): raise SystemExit('No room')\n")
    assert main(["manifest"]) == 1
    assert "gave no sdist:\n    No room" in capsys.readouterr().err

    pinned.append("backend.py", "def get_requires_for_build_sdist(_): return ['late']\n")
    assert main(["manifest"]) == 2
    assert "pins no late for this Python" in capsys.readouterr().err

    edit(pinned.root / "pyproject.toml", '"packer"', '"packer>=2"')
    assert main(["manifest"]) == 2
    assert "needs packer>=2, but" in capsys.readouterr().err


def test_a_backend_with_other_bytes_is_refused(pinned, mirror, capsys):
    publish_wheel(mirror, "packer", {"packer.py": "Replaced."})
    assert main(["manifest"]) == 1
    assert "DO NOT MATCH THE HASHES" in capsys.readouterr().err


def test_this_repositorys_backends_are_pinned():
    publish = read_plan(ROOT / "release.yaml").publish
    pins = read_pins(ROOT / publish.sdist_requirements).by_name
    for folder in publish.sdists:
        for text in read_toml(ROOT / folder / "pyproject.toml")["build-system"]["requires"]:
            requirement = Requirement(text)
            assert pins[requirement.name].version in requirement.specifier
