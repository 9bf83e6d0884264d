"""What a project's setup.py is told of its target, and what is noticed of what it runs."""

import ast
import json
import sys

import pytest

from lce_build.platforms.table import PLATFORMS
from lce_build.wheels import cross_python
from tests.engine.builds.support import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="wheels are built on Linux")

SUFFIXES = [".cpython-3-foreign.so", ".abi3.so"]
START = f"import runpy; runpy.run_path({cross_python.__file__!r})['activate']()\n"


def run_setup(folder, target, code):
    settings = {
        "is_native": False,
        "platform": target,
        "variables": {"INCLUDEPY": "include"},
        "release": "10",
        "macos": "13.0",
        "libc": ["", ""],
        "suffixes": SUFFIXES,
        "markers": PLATFORMS[target].markers,
        "bits": 32 if target == "linux-armv7" else 64,
        "project": [f"{folder}/setup.py"],
        "linked_list": f"{folder}/linked",
        "ran_foreign": f"{folder}/ran",
    }
    (folder / "python.json").write_text(json.dumps(settings))
    (folder / "setup.py").write_text(START + code)
    variables = {cross_python.VARIABLE: str(folder / "python.json")}
    return run(sys.executable, folder / "setup.py", **variables).stdout


@pytest.mark.parametrize(
    ("target", "sizes"),
    [
        ("windows-x86_64", [8, 4, 8, 16]),
        ("linux-armv7", [4, 4, 4, 8]),
        ("macos-arm64", [8, 8, 8, 16]),
    ],
)
def test_sizes_are_the_targets(tmp_path, target, sizes):
    code = "import struct; print([struct.calcsize(it) for it in ('P', 'l', b'N', '@LP')])"
    assert ast.literal_eval(run_setup(tmp_path, target, code)) == sizes


def test_the_version_says_64_bit_as_on_windows(tmp_path):
    said = run_setup(tmp_path, "windows-x86_64", "import sys; print(sys.version)")
    assert said.endswith(" 64 bit (AMD64)]\n") and "MSC" not in said


def test_other_modules_keep_attributes_that_are_named_like_those_of_sys(tmp_path):
    (tmp_path / "own.py").write_text("version = platform = maxsize = 1")
    code = "import own; print(own.version, own.platform, own.maxsize)"
    assert run_setup(tmp_path, "windows-x86_64", code) == "1 1 1\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", ["built", "absent"])
def test_an_import_of_what_was_just_linked_is_noticed(tmp_path, suffix, name):
    module = tmp_path.resolve() / f"built{suffix}"
    module.write_bytes(b"for another machine")
    (tmp_path / "linked").write_text(f"{module}\n")
    run_setup(tmp_path, "linux-aarch64", f"try: import {name}\nexcept ImportError: pass")
    assert (tmp_path / "ran").exists() == (name == "built")
