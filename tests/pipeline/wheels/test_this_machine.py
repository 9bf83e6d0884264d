"""Nothing of the building machine stands in for the target's own, and no loss is silent."""

import shutil
import zipfile
from pathlib import Path

import pytest

from tests.pipeline.core.support import edit

pytestmark = [pytest.mark.slow, pytest.mark.extended]

WITH_A_VENDORED_LIBRARY = """\
import os, subprocess
def sh(command):
    return subprocess.check_output(["bash", "-ec", command], text=True).strip()
sh("mkdir -p vendor; $CC -shared bz2.c -Wl,-soname,libbz2.so.1.0 -o vendor/libbz2.so.1.0")
sh("ln -sf libbz2.so.1.0 vendor/libbz2.so")
sh("echo 'int main() { delete new int; }' | $CXX -xc++ - -o probe; ./probe")
headers = "$(python3-config --includes) -imacros patchlevel.h"
assert sh(f"echo PY_MINOR_VERSION | cpp -P {headers}") == "12"
assert sh("own-config") == "own"
"""
SETTINGS = """\
version: 2
wheels:
  environment: {LD_LIBRARY_PATH: /nowhere}
  before_all: >-
    mkdir $LCE_BUILD_PREFIX/bin && cd $LCE_BUILD_PREFIX/bin &&
    printf '#!/bin/sh\\necho own' > own-config && chmod +x own-config
"""
FOR_WINDOWS = """\
import subprocess, sys
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
asked = [sys.executable, "-c", "import sys; print(sys.platform)"]
assert subprocess.check_output(asked) == b"win32\\n"
assert subprocess.check_output(["bash", "-c", "echo $OSTYPE"]) == b"msys\\n"
class WithALibrary(build_ext):
    def build_extensions(self):
        super().build_extensions()
        objects = self.compiler.compile(["shapes.c"], extra_postargs=["-MT", "-FIside.h", "-J"])
        self.compiler.link_shared_lib(objects, "shapes", self.build_lib)
modules = [Extension("adder", ["adder.c"])]
setup(py_modules=[], ext_modules=modules, cmdclass={"build_ext": WithALibrary})
"""


def test_a_native_build_gets_its_own_python_libraries_and_scripts(example):
    package = example("setuptools")
    package.append("bz2.c", 'const char* BZ2_bzlibVersion(void) { return "vendored"; }\n')
    package.append("release.yaml", SETTINGS)
    package.prepend("setup.py", WITH_A_VENDORED_LIBRARY)
    package.append(
        "adder.c",
        "char* BZ2_bzlibVersion(void);\nint first(void) { return *BZ2_bzlibVersion(); }\n",
    )
    if Path("/usr/include/openssl/ssl.h").exists():  # Debian splits that folder in two.
        package.append("adder.c", "#if !__has_include(<openssl/ssl.h>)\n#error\n#endif\n")
    edit(package.root / "setup.py", '.c"],', '.c"], libraries=["bz2"], library_dirs=["vendor"],')
    check = "import adder, ctypes; assert ctypes.CDLL(adder.__file__).first() == ord('v')"
    results = package.build(f'--test-command=python -c "{check}"', python="3.12")
    assert results["cp312-manylinux_x86_64"]["tested"]


def test_a_windows_build_sees_windows_and_names_files_as_msvc_does(example):
    package = example("setuptools", "windows-x86_64")
    (package.root / "setup.py").write_text(FOR_WINDOWS)
    package.append("side.h", "#define SIDE 3\n")
    package.append("shapes.c", '_Static_assert((char)-SIDE > 0, "");\nint side = SIDE;\n')
    (result,) = package.build("--target=windows-x86_64").values()
    assert "shapes.dll" in zipfile.ZipFile(package.dist / result["wheel"]).namelist()


def test_an_optional_module_is_not_lost_to_a_refusal(example):
    package = example("setuptools")
    shutil.copy(package.root / "adder.c", package.root / "fast.c")
    fast = 'Extension("fast", ["fast.c"], optional=True, extra_compile_args=["-march=native"])'
    (package.root / "setup.py").write_text(
        "from setuptools import Extension, setup\n"
        f'setup(py_modules=[], ext_modules=[Extension("adder", ["adder.c"]), {fast}])\n'
    )
    (result,) = package.build(expect=1).values()
    assert "optional module fast would be missing: -march=native" in result["failure"]


def test_verify_runs_the_projects_commands_on_a_copy(example):
    package = example("setuptools")
    package.append("release.yaml", "version: 2\nwheels: {python: ['3.11']}\n")
    package.append("pyproject.toml", "before-test = 'rm {project}/adder.c'\n")
    (result,) = package.build().values()
    assert "ok       tests" in package.lce_build("verify", package.dist / result["wheel"]).stdout
    assert (package.root / "adder.c").exists()
