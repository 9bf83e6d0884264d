"""Builds the C++ tests in build/tests/, and runs them."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SANITIZERS = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
# Large functions, such as the kernels, call ASan's checks. Inlining those slows the build.
ASAN_CALLS = "asan-instrumentation-with-call-threshold=100"
CLANG = ["CMAKE_C_COMPILER=clang", "CMAKE_CXX_COMPILER=clang++"]


@functools.cache
def has_clang():
    """With its sanitizers, which Debian packages apart."""
    with tempfile.TemporaryDirectory() as scratch:
        probe = ["clang++", "-fsanitize=address", "-xc++", "-", f"-o{scratch}/probe"]
        return (
            shutil.which("clang++")
            and subprocess.run(probe, input=b"int main() {}", capture_output=True).returncode == 0
        )


def build_for_host(tools, program):
    """With Clang, the tests and the fuzzer share one build of the engine."""
    if not has_clang():
        return build(tools, "host", program=program)
    flags = f"{SANITIZERS} -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp"
    return build(tools, "clang", *CLANG, flags=f"{flags} -mllvm -{ASAN_CALLS}", program=program)


def build(tools, name, *definitions, flags=SANITIZERS, program="lce_tests"):
    folder = ROOT / "build" / "tests" / name
    settings = [
        f"CMAKE_MAKE_PROGRAM={tools.ninja}",
        f"LCE_HEADERS_DIR={tools.headers}",
        "LCE_BUILD_TESTS=ON",
        "CMAKE_BUILD_TYPE=Sanitized",
        f"CMAKE_CXX_FLAGS={flags} -O1 -g1 -DLCE_UNROLL=",
        *definitions,
    ]
    configure = [tools.cmake, "-S", ROOT, "-B", folder, "-G", "Ninja"]
    subprocess.run([*configure, *(f"-D{setting}" for setting in settings)], check=True)
    jobs = f"-j{os.cpu_count()}"
    subprocess.run([tools.cmake, "--build", folder, jobs, "--target", program], check=True)
    return str(folder / "tests" / "engine" / "native" / program)


def run(command, timeout=900, **environment):
    return subprocess.run(
        command,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
