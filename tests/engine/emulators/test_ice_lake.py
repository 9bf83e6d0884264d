"""Checks that the emulated Ice Lake executes AVX-512 and reports a program's outcome."""

import random
import subprocess
from pathlib import Path

import pytest

from . import ice_lake

FEATURES = (
    "avx512f",
    "avx512bw",
    "avx512dq",
    "avx512vl",
    "avx512vbmi",
    "avx512vbmi2",
    "avx512vnni",
    "avx512vpopcntdq",
    "avx512bitalg",
    "gfni",
    "vaes",
)
XCR0_AVX512 = 0b1110_0110  # The XMM, YMM, mask and both ZMM register states.


# One test, because each boot is slow.
@pytest.mark.slow
@pytest.mark.extended
def test_avx512_program_runs_and_reports_back(require, tmp_path):
    needed = ice_lake.missing()
    require(needed is None, needed or "the Ice Lake emulator")
    probe = tmp_path / "probe"
    source = Path(__file__).with_name("ice_lake_probe.c")
    subprocess.run(["gcc", "-O2", "-march=icelake-client", "-o", probe, source], check=True)
    rng = random.Random(0)
    a, b, c = ([rng.getrandbits(32) for _ in range(16)] for _ in range(3))
    a[:2] = 0, 0xFFFFFFFF

    result = ice_lake.run([str(probe), *map(str, a + b + c)], env={"PROBE_MESSAGE": "a b\nc"})

    assert (result.returncode, result.stderr) == (42, "a b\nc")
    lines = map(str.split, result.stdout.splitlines())
    printed = {name: [int(value) for value in values] for name, *values in lines}
    assert [feature for feature in FEATURES if printed[feature] != [1]] == []
    assert printed["xcr0"][0] & XCR0_AVX512 == XCR0_AVX512
    assert printed["vpopcntd"] == [lane.bit_count() for lane in a]
    assert printed["vpternlogd"] == [x & y | ~x & z for x, y, z in zip(a, b, c, strict=True)]
    assert printed["masked_load"] == a[:5] + b[5:]
