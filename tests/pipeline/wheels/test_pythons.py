"""What one target's Pythons share, and what they must not."""

import re
import zipfile

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.extended]

PYTHONS = "3.10,3.11,3.12"
SOURCES = {
    "shared.c": 'const char* shared = "<shared>";',
    "with_python.c": '#include <Python.h>\nconst char* v = "<" Py_STRINGIFY(PY_MINOR_VERSION) ">";',
    "late.c": '#if __has_include("late.h")\nconst char* late = "<late>";\n#endif',
    "setup.py": """\
import os, subprocess, sys
from setuptools import Extension, setup
if sys.version_info >= (3, 12):
    open("late.h", "w").close()
for name in ["shared", "late"] if "bdist_wheel" in sys.argv else []:
    subprocess.run([os.environ["CC"], "-c", f"{name}.c", "-o", f"{name}.o"], check=True)
objects = ["shared.o", "late.o"]
setup(ext_modules=[Extension("adder", ["adder.c", "with_python.c"], extra_objects=objects)])
""",
}
STABLE_FROM_311 = """\
import sys
from setuptools import Extension, setup
stable = sys.version_info >= (3, 11)
setup(
    ext_modules=[Extension("adder", ["adder.c"], py_limited_api=stable)],
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if stable else {},
)
"""


def test_an_object_is_shared_only_where_it_would_be_the_same(example, tmp_path):
    package = example("setuptools")
    for name, text in SOURCES.items():
        (package.root / name).write_text(text)
    package.append("pyproject.toml", f"environment = 'CCACHE_STATSLOG={tmp_path}/ccache.log'\n")
    package.build("--target=musllinux-x86_64", "--jobs=2", python=PYTHONS)

    found = []
    for name in package.wheels():
        with zipfile.ZipFile(package.dist / name) as wheel:
            module = wheel.read(next(it for it in wheel.namelist() if it.endswith(".so")))
        found.append({*re.findall(r"<(shared|late|1\d)>\0", module.decode("latin-1"))})
    assert found == [{"shared", "10"}, {"shared", "11"}, {"shared", "12", "late"}]
    entries = (tmp_path / "ccache.log").read_text().split("# ")
    shared = "".join(it for it in entries if it.startswith("shared.c"))
    outcomes = re.findall(r"(?m)^(cache_miss|\w+_cache_hit)$", shared)
    assert sorted(outcomes) == ["cache_miss", "direct_cache_hit", "preprocessed_cache_hit"]
    events = re.findall(r"==> (Building|\S+ is done)", package.result.stderr)
    assert [it == "Building" for it in events] == [True, False, True, True, False, False]


def test_a_wheel_that_is_abi3_from_a_later_python_on_is_built_once(example):
    package = example("setuptools")
    (package.root / "setup.py").write_text(STABLE_FROM_311)
    results = package.build("--target=musllinux-x86_64", "--jobs=2", python=PYTHONS)
    own, stable = (
        f"adder-1.0-{it}-musllinux_1_2_x86_64.whl" for it in ("cp310-cp310", "cp311-abi3")
    )
    assert [it["wheel"] for it in results.values()] == [own, stable, stable]
    assert package.wheels() == [own, stable]
    assert package.result.stderr.count("==> Building cp") == 2
