"""Builds the C++ tests in build/tests/, and runs them."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SANITIZERS = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"


def build(tools, name, *definitions, flags=SANITIZERS, program="lce_tests"):
    folder = ROOT / "build" / "tests" / name
    settings = [
        f"CMAKE_MAKE_PROGRAM={tools.ninja}",
        f"LCE_HEADERS_DIR={tools.headers}",
        "LCE_BUILD_TESTS=ON",
        "CMAKE_BUILD_TYPE=Sanitized",
        f"CMAKE_CXX_FLAGS={flags} -O1 -g1",
        *definitions,
    ]
    configure = [tools.cmake, "-S", ROOT, "-B", folder, "-G", "Ninja"]
    subprocess.run([*configure, *(f"-D{setting}" for setting in settings)], check=True)
    jobs = f"-j{os.cpu_count()}"
    subprocess.run([tools.cmake, "--build", folder, jobs, "--target", program], check=True)
    return str(folder / "tests" / "native" / program)


def run(command, timeout=900, **environment):
    return subprocess.run(
        command,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
