"""cmake/*.cmake under another project's scikit-build-core, with no `lce-build wheel`."""

import sys

import pytest

from lce_build.config.tool_lock import read_lock
from lce_build.toolchains.provision import provision
from tests.engine.builds.support import ROOT, run

pytestmark = [pytest.mark.slow, pytest.mark.extended]

CHECKS = """
include(CheckFunctionExists)
foreach(name fork no_such_function getrandom)
  check_function_exists(${name} has_${name})
endforeach()
find_path(host_headers stdio.h)
message("found: ${has_fork},${has_no_such_function},${has_getrandom},${host_headers}")
"""


def pip_install(package, target, expect):
    lock = read_lock(ROOT)
    cmake, zig = (provision(lock.tool(name)).entry for name in ("cmake", "zig"))
    settings = [f"toolchain-file={ROOT}/cmake/{target}.cmake", f"define.LCE_ZIG={zig}"]
    options = [f"--target={package.dist}", *(f"--config-settings=cmake.{it}" for it in settings)]
    command = [sys.executable, "-m", "pip", "install", "-v", *options, package.root]
    result = run(*command, expect=expect, CMAKE_EXECUTABLE=str(cmake))
    return " ".join((result.stdout + result.stderr).split())


def test_a_module_for_this_machine_builds_with_true_answers(example):
    package = example("scikit-build-core")
    package.append("CMakeLists.txt", CHECKS)
    lists = package.root / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("VERSION 3.21", "VERSION 4.1"))  # For CMP0190.
    assert "found: 1,,,host_headers-NOTFOUND" in pip_install(package, "linux-x86_64", 0)
    add = "import adder; print(adder.add(2, 3))"
    assert run(sys.executable, "-c", add, cwd=package.dist).stdout == "5\n"


def test_foreign_code_is_not_tagged_for_this_machine(example):
    said = pip_install(example("scikit-build-core"), "linux-aarch64", 1)
    assert "`lce-build wheel --target linux-aarch64`" in said
