"""The stand-in for an Arm runner."""

import shlex
import subprocess

import pytest

from lce_build.config.tool_lock import SHIPPED, read_lock
from lce_build.platforms.table import QEMU
from lce_build.rehearsal.bridging import ARM, arm_emulator
from lce_build.toolchains.provision import provision


@pytest.mark.slow
@pytest.mark.extended
def test_a_test_command_can_start_the_arm_python_through_a_shell(rehearsal_host, require):
    require(qemu := QEMU[ARM].find(), "qemu-aarch64")
    lock = read_lock(SHIPPED)
    python = str(provision(lock.tool("cp311"), ARM).entry)
    inner = shlex.join([python, "-c", "import platform; print(platform.machine())"])
    script = f"import subprocess; subprocess.run({shlex.join(['sh', '-c', inner])!r}, shell=True)"
    command = [*arm_emulator(lock, qemu), python, "-c", script]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("aarch64\n", "")
