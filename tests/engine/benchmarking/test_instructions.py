"""Counting under the real qemu, on programs that are small enough to count by hand."""

import struct

import pytest

from benchmarks.engine import instructions
from lce_build.platforms.table import QEMU
from lce_build.system.errors import BuildError

SUBS_X1, BNE_BACK_TWO, NOP, SVC = 0xF1000421, 0x54FFFFC1, 0xD503201F, 0xD4000001


def mov(register, value):
    return 0xD2800000 | value << 5 | register


def loop(times):
    return [mov(1, times), NOP, SUBS_X1, BNE_BACK_TWO]


def call(number, argument=0):
    return [mov(0, argument), mov(8, number), SVC]


@pytest.fixture
def trace(tmp_path, require):
    """Runs machine code as a static AArch64 program."""
    require(QEMU[instructions.TARGET].find(), "qemu-aarch64")

    def run(*words, cpu="cortex-a72"):
        base, size = 0x400000, 120 + 4 * len(words)
        header = struct.pack("<HHIQQQI6H", 2, 183, 1, base + 120, 64, 0, 0, 64, 56, 1, 0, 0, 0)
        segment = struct.pack("<II6Q", 1, 5, 0, base, base, size, size, 0x10000)
        code = struct.pack(f"<{len(words)}I", *words)
        program = tmp_path / "program"
        program.write_bytes(b"\x7fELF\2\1\1".ljust(16, b"\0") + header + segment + code)
        program.chmod(0o755)
        return instructions.trace(instructions.find_qemu(), cpu, [program])[1]

    return run


@pytest.mark.slow
@pytest.mark.extended
def test_every_pass_of_a_loop_is_counted(trace):
    assert trace(*loop(1000), *call(172), *loop(7), *[NOP] * 2000, *call(94)) == [
        (1 + 3 * 1000 + 3, "getpid"),
        (1 + 3 * 7 + 2000 + 3, "exit_group"),
    ]


@pytest.mark.slow
@pytest.mark.extended
def test_a_failure_is_not_counted(trace):
    with pytest.raises(BuildError, match="exited with code 3 under qemu"):
        trace(*call(94, 3))
    with pytest.raises(BuildError, match="unable to find CPU model 'z80'"):
        trace(*call(94), cpu="z80")


def test_steps_are_told_apart_by_the_clock():
    def readings(*counts):
        return [(count, "clock_gettime") for count in counts]

    steps = [*readings(1, 500, 2), (40, "brk"), *readings(30)]
    stretches = [*readings(*[9] * 7), *steps, *readings(9, 9), (9, "exit_group")]
    assert instructions.per_step(stretches, 2) == [500, 70]
    with pytest.raises(BuildError, match="read the clock 13 times for 3 steps"):
        instructions.per_step(stretches, 3)
