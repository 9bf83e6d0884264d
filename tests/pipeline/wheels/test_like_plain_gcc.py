"""Modules with random compiler and linker flags behave as when plain pip and GCC build them.

LCE_TEST_SEEDS says how many projects to try.
"""

import json
import os
import random
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from lce_build.platforms.host import host_name
from tests.engine.builds.support import ROOT, run

pytestmark = [pytest.mark.slow, pytest.mark.extended]

MODULES = 8
# A module gets at most one of each row.
FOR_BOTH = [["-fopenmp"], ["-flto", "-flto -fno-fat-lto-objects"], ["-pthread"]]
FOR_THE_COMPILER = [
    ["-O0", "-O1", "-Os", "-Og", "-O2"],
    ["-g", "-g1", "-pipe"],
    ["-UNDEBUG"],
    ["-DCHOSEN=1", "-D CHOSEN=two"],
    ["-funsigned-char", "-fsigned-char"],
    ["-fshort-enums"],
    ["-ffast-math", "-ffinite-math-only", "-ffp-contract=off"],
    ["-msse3", "-march=core2"],
    ["-fvisibility=hidden", "-fvisibility=protected", "-fno-semantic-interposition"],
    ["-ffunction-sections -fdata-sections"],
    ["-fstack-protector-strong", "-fcommon", "-fno-plt"],
    ["-fpic", "-std=gnu11", "-std=gnu99"],
]
FOR_THE_LINKER = [
    ["-Wl,-Bsymbolic-functions", "-Wl,-Bsymbolic", "-Xlinker -Bsymbolic"],
    ["-Wl,--exclude-libs,ALL", "-Wl,--exclude-libs=libparts.a"],
    ["-Wl,--whole-archive -lparts -Wl,--no-whole-archive"],
    ["-Wl,--version-script=exports.map"],
    ["-Wl,--gc-sections", "-s", "-Wl,-O1,--sort-common"],
    ["-Wl,--wrap=from_archive"],
    ["-Wl,--defsym=defined_by_the_linker=plugins"],
    ["-Wl,-z,now", "-Wl,-z,nodelete", "-Wl,--hash-style=both", "-Wl,--as-needed"],
    ["-static-libstdc++", "-static-libgcc"],
]
OBSERVE = """
import ctypes, importlib, json, sys
module = importlib.import_module(sys.argv[1])
library = ctypes.CDLL(module.__file__)
names = ["never_called", "from_archive", "overflows", "tentative", "exception_value"]
print(json.dumps({**module.facts(), "exports": [name for name in names if hasattr(library, name)]}))
"""


def flags_of(seed):
    rng = random.Random(seed)

    def some(rows):
        return [word for row in rows if rng.random() < 0.4 for word in rng.choice(row).split()]

    def module():
        both = some(FOR_BOTH)
        link = [*both, *some(FOR_THE_LINKER)]
        return {"extra_compile_args": [*both, *some(FOR_THE_COMPILER)], "extra_link_args": link}

    return {f"probe{number}": module() for number in range(MODULES)}


def observed(folder, names):
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder)
    return {
        name: json.loads(run(sys.executable, "-c", OBSERVE, name, cwd=folder).stdout)
        for name in names
    }


@pytest.mark.parametrize("seed", range(int(os.environ.get("LCE_TEST_SEEDS", "1"))))
def test_the_modules_behave_alike(require, tmp_path, seed):
    require(host_name() == "linux-x86_64" and shutil.which("g++"), "g++ on x86-64 Linux")
    source = shutil.copytree(Path(__file__).with_name("projects") / "flags", tmp_path / "source")
    flags, ours, plain = flags_of(seed), tmp_path / "ours", tmp_path / "plain"
    (source / "flags.json").write_text(json.dumps(flags))
    build = ["wheel", source, "-o", ours, f"--python=3.{sys.version_info.minor}"]
    run(sys.executable, "-m", "lce_build", *build, PYTHONPATH=str(ROOT / "build_tools"))
    run(sys.executable, "-m", "pip", "wheel", "-w", plain, source, CC="gcc", CXX="g++")
    expected = observed(plain, flags)
    assert observed(ours, flags) == expected, flags
    assert len({*map(str, expected.values())}) > MODULES / 2, "the flags changed too little"
