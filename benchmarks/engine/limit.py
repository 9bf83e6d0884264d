"""Compiles limit.cc, the bare loop, for a kernel path."""

import os
import platform
import re
from pathlib import Path

from lce_build.system.errors import BuildError
from lce_build.system.process import capture

# Each path's widest popcount instruction. AVX2 and AVX-512BW add none to the 64-bit one.
_FLAGS = {
    "avx512": ["-DLIMIT_AVX512", "-mavx512f", "-mavx512vpopcntdq"],
    "avx2": ["-mpopcnt"],
    "avx512bw": ["-mpopcnt"],
    "neon": ["-DLIMIT_NEON", *(["-mfpu=neon"] if platform.machine().startswith("armv") else [])],
}


def compile_limit(cmake_build: Path, kernel_path: str, folder: Path) -> Path:
    """Uses the compiler that built the engine."""
    cache = os.fsdecode((cmake_build / "CMakeCache.txt").read_bytes())
    compiler = re.search(r"^CMAKE_CXX_COMPILER:\w+=([^\r\n]+)", cache, re.MULTILINE)
    if not compiler:
        raise BuildError(f"{cmake_build} was not built with this machine's compiler. Omit --build.")
    program = folder / f"limit-{kernel_path}"
    source = Path(__file__).with_suffix(".cc")
    flags = ["-std=c++17", "-O2", *_FLAGS.get(kernel_path, [])]
    outcome = capture([compiler[1], *flags, source, "-o", program])
    if not outcome.succeeded:
        raise BuildError(f"{compiler[1]} cannot compile {source}:{outcome.tail}")
    return program
