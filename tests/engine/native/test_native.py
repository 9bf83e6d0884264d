"""Builds and runs the C++ tests under sanitizers, so that every kernel path is executed."""

import platform
import re
import shutil

import pytest

from tests.engine.emulators import ice_lake

from .support import ASAN_CALLS, ROOT, build, build_for_host, run

pytestmark = [pytest.mark.slow, pytest.mark.extended]

# LeakSanitizer needs ptrace, which emulators lack.
EMULATED = {"ASAN_OPTIONS": "detect_leaks=0"}
# These would take minutes there, for code that is the same on every path.
SLOW_CASES = "low-bit layers large*,a graph large*,*take* turns*,the fixed-point sum*"
# Three quarters of the time under Bochs.
LARGE_LAYERS = "*bright pixels*,int8 layers large*,*floats by strips*"


def assert_passed(result, kernel_path):
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"testing kernel path: {kernel_path}\n" in result.stdout
    assert int(re.search(r"test cases: *\d+ \| *(\d+) passed", result.stdout)[1]) >= 20


@pytest.fixture(scope="module")
def host_tests(require, build_tools):
    require(shutil.which("c++"), "a C++ compiler")
    return build_for_host(build_tools, "lce_tests")


@pytest.mark.xdist_group("sanitized")
def test_on_this_cpu(host_tests):
    assert_passed(run([host_tests]), "portable")


@pytest.mark.parametrize(("cpu", "best_path"), [("Nehalem", "portable"), ("Haswell", "avx2")])
def test_older_x86_gets_the_path_that_it_can_run(require, engine_build, cpu, best_path):
    require(platform.machine() == "x86_64" and shutil.which("qemu-x86_64"), "qemu-user on x86-64")
    tool = ["qemu-x86_64", "-cpu", cpu, engine_build / "lce_benchmark_model"]
    tool += [f"--graph={ROOT}/tests/models/residual.tflite", "--max_secs=0"]
    result = run(tool)
    assert result.returncode == 0, result.stderr
    assert f"Kernel path: [{best_path}]" in result.stdout
    assert "this CPU cannot run" in run(tool, LCE_ISA="avx512").stderr


@pytest.mark.xdist_group("sanitized")
def test_avx512_under_bochs(require, host_tests):
    require(ice_lake.missing() is None, ice_lake.missing())
    environment = {**EMULATED, "LCE_TEST_PATH": "avx512", "LCE_TEST_SEEDS": "2"}
    # Bochs is 200 times slower than this CPU, and these kernels' 32-bit counts cannot overflow.
    excluded = [SLOW_CASES, "*every bit differs*"]
    if "testing kernel path: avx512\n" in run([host_tests, "--count"]).stdout:
        excluded.append(LARGE_LAYERS)  # test_on_this_cpu runs them on this very path.
    cases = ["--test-suite=kernels", f"--test-case-exclude={','.join(excluded)}"]
    result = ice_lake.run([host_tests, *cases], env=environment, timeout=1200)
    assert_passed(result, "avx512")


def test_neon_under_qemu(require, build_tools):
    compilers = "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"
    needed = all(map(shutil.which, (*compilers, "qemu-aarch64")))
    require(needed, "the Debian packages g++-aarch64-linux-gnu and qemu-user")
    tests = build(
        build_tools,
        "aarch64",
        "CMAKE_SYSTEM_NAME=Linux",
        f"CMAKE_C_COMPILER={compilers[0]}",
        f"CMAKE_CXX_COMPILER={compilers[1]}",
        # UBSan doubles the build, and sees the same source natively.
        flags=f"-fsanitize=address --param={ASAN_CALLS}",
    )
    command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tests, "--test-suite=kernels"]
    quick = [*command, f"--test-case-exclude={SLOW_CASES}"]
    assert_passed(run(quick, **EMULATED, QEMU_CPU="cortex-a72", LCE_TEST_SEEDS="15"), "neon")

    layers = [*command, "--test-case=CONV_2D,DEPTHWISE_CONV_2D,FULLY_CONNECTED,LceLowBitConv2d"]
    for cpu in ("cortex-a76", "max"):  # With `sdot`, and with `smmla` too.
        result = run(layers, **EMULATED, QEMU_CPU=cpu, LCE_TEST_SEEDS="8")
        assert result.returncode == 0, result.stdout + result.stderr
        assert "the same without dot products" in result.stdout
        assert re.search(r"\| +4 passed", result.stdout)


def test_the_systems_clang_assembles_the_neon_kernels(require, build_tools, tmp_path):
    needed = shutil.which("clang++") and shutil.which("aarch64-linux-gnu-g++")
    require(needed, "the Debian packages clang and g++-aarch64-linux-gnu")
    native = ROOT / "larq_compute_engine" / "native"
    flags = ["-std=c++17", "-DLCE_UNROLL=", f"-I{native}", f"-I{build_tools.headers}"]
    files = ["-c", native / "kernels" / "neon.cc", f"-o{tmp_path}/neon.o"]
    result = run(["clang++", "--target=aarch64-linux-gnu", *flags, *files])
    assert result.returncode == 0, result.stderr
