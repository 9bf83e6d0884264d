import json
import shutil
import sys

import pytest

from lce_build.platforms.host import host_name
from lce_build.platforms.table import emulators_for
from tests.engine.builds.support import ROOT, run


class Package:
    """A copy of an example, under a path with a space and an accent."""

    def __init__(self, example, folder):
        self.root = shutil.copytree(ROOT / "examples/wheels" / example, folder / "Zoë's adder")
        self.dist = self.root / "dist"

    def append(self, name, text):
        with (self.root / name).open("a") as file:
            file.write(text)

    def prepend(self, name, text):
        (self.root / name).write_text(text + (self.root / name).read_text())

    def lce_build(self, *arguments, expect=0):
        command = [sys.executable, "-m", "lce_build", *arguments]
        return run(*command, cwd=self.root, expect=expect, PYTHONPATH=str(ROOT / "build_tools"))

    def build(self, *options, python="3.11", expect=0):
        """Each wheel's outcome, by its identifier."""
        self.result = self.lce_build(
            "wheel", f"--python={python}", "--json", *options, expect=expect
        )
        assert "Traceback" not in self.result.stderr
        return {it["identifier"]: it for it in json.loads(self.result.stdout)["wheels"]}

    def wheels(self):
        return sorted(path.name for path in self.dist.glob("*.whl"))


@pytest.fixture
def example(require, tmp_path):
    require(host_name() == "linux-x86_64", "x86-64 Linux")

    def copy(name, *emulated):
        for emulator in map(emulators_for(host_name()).get, emulated):
            require(emulator.find(), emulator.name)
        return Package(name, tmp_path)

    return copy
