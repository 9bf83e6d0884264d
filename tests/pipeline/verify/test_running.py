"""Each target's code really runs, and each way for it to go wrong is named."""

import shutil
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from lce_build.platforms.table import PLATFORMS
from lce_build.system.process import capture
from lce_build.verify.program import verify_program
from lce_build.verify.report import Method, report_as_json
from lce_build.verify.wine import _with_fixed_addresses, wine_session
from tests.pipeline.core.support import edit

pytestmark = pytest.mark.slow

EMULATED = {
    "linux-aarch64": "as cortex-a53",
    "linux-armv7": "as cortex-a7",
    "windows-x86_64": "wine ",
}
SEGFAULT = "*(volatile int*)0 = 1"
HANG = "for (volatile int forever = 1; forever;)"
AVX2 = '__asm__ volatile("vpaddd %ymm0, %ymm0, %ymm0")'


@pytest.mark.parametrize("kind", ["wheel", "program"])
@pytest.mark.parametrize("target", EMULATED)
@pytest.mark.extended
def test_foreign_code_passes_under_its_emulator(stand_ins, require_emulator, target, kind):
    require_emulator(target)
    # NumPy, since it asks the most of each pinned Python.
    edit(stand_ins.root / "pyproject.toml", "dynamic = ", 'dependencies = ["numpy"]\ndynamic = ')
    edit(stand_ins.root / "doubler/__init__.py", "import ctypes", "import numpy, ctypes")
    report = stand_ins.verify(getattr(stand_ins, kind)(target))
    assert report.passed, report.as_text()
    assert (report.target, report.method, report.host) == (target, Method.EMULATED, "linux-x86_64")
    assert {answer.threads for answer in report.answers} == {1, 2}
    assert all(EMULATED[target] in answer.machine for answer in report.answers)


@pytest.mark.extended
def test_native_wheel_also_runs_on_older_cpus(stand_ins, require_emulator):
    require_emulator("linux-x86_64")
    report = stand_ins.verify(stand_ins.wheel("linux-x86_64"))
    assert (report.passed, report.method) == (True, Method.NATIVE)
    machines = {check.name: check.machine for check in report.checks}
    assert machines["answers on plain"].startswith("this machine's")
    assert machines["answers on plain as Nehalem"].startswith("qemu-x86_64 ")
    assert machines["kernel paths as Haswell"].endswith(" as Haswell")


@pytest.mark.parametrize("kind", ["wheel", "program"])
@pytest.mark.extended
def test_avx2_in_the_baseline_path(stand_ins, require, require_emulator, kind):
    require_emulator("linux-x86_64")
    require("avx2" in Path("/proc/cpuinfo").read_text() and shutil.which("gdb"), "AVX2 and gdb")
    file = getattr(stand_ins, kind)("linux-x86_64", fault=f"if (!fast) {AVX2}")
    ((name, detail),) = stand_ins.failures(file).items()
    assert name == "answers on plain as Nehalem"
    assert "killed by SIGILL while running answer on the plain path for linux-x86_64" in detail
    assert "vpaddd" in detail


@pytest.mark.parametrize(
    ("kind", "target", "path"),
    [("wheel", "linux-armv7", "fast"), ("program", "linux-aarch64", "plain")],
)
@pytest.mark.extended
def test_kernel_with_wrong_values(stand_ins, require_emulator, kind, target, path):
    require_emulator(target)
    file = getattr(stand_ins, kind)(target, fault=f"if (fast == {int(path == 'fast')}) return 45")
    found = stand_ins.failures(file)
    assert list(found) == [f"answers on {path}"]
    assert "answer is wrong with threads=2: error 3" in found[f"answers on {path}"]


@pytest.mark.parametrize(
    ("kind", "target", "fault", "ending"),
    [
        ("wheel", "linux-x86_64", SEGFAULT, "was killed by SIGSEGV"),
        ("wheel", "linux-aarch64", SEGFAULT, "was killed by SIGSEGV"),
        ("program", "linux-armv7", SEGFAULT, "was killed by SIGSEGV"),
        ("program", "linux-x86_64", HANG, "ran out of time"),
        ("program", "linux-aarch64", HANG, "ran out of time"),
    ],
)
@pytest.mark.extended
def test_crash_or_hang_has_a_backtrace(
    stand_ins, require, require_emulator, kind, target, fault, ending
):
    require_emulator(target)
    require(shutil.which("gdb") and shutil.which("gdb-multiarch"), "gdb and gdb-multiarch")
    if fault == HANG:
        edit(stand_ins.root / "release.yaml", "2m", "5s")
    file = getattr(stand_ins, kind)(target, fault=f"if (!fast) {fault}")
    (detail,) = stand_ins.failures(file).values()
    assert f"{ending} while running answer on the plain path for {target}" in detail
    assert "twice (x=21" in detail.partition("Backtrace")[2]


@pytest.mark.extended
def test_crash_under_wine(stand_ins, require_emulator):
    require_emulator("windows-x86_64")
    (detail,) = stand_ins.failures(stand_ins.program("windows-x86_64", fault=SEGFAULT)).values()
    assert "the program was killed by an unhandled page fault" in detail
    assert "while running answer on the plain path for windows-x86_64" in detail
    assert "in windows-x86_64" in detail.partition("backtrace")[2]


@pytest.mark.extended
def test_crash_that_ctypes_catches_under_wine(stand_ins, require_emulator):
    require_emulator("windows-x86_64")
    found = stand_ins.failures(stand_ins.wheel("windows-x86_64", fault=f"if (fast) {SEGFAULT}"))
    assert "crashed (access violation) while running answer" in found["answers on fast"]


def test_crash_without_a_debugger(stand_ins, monkeypatch):
    program = stand_ins.program("linux-x86_64", fault=SEGFAULT)
    monkeypatch.setattr(shutil, "which", lambda name: None if "gdb" in name else f"/bin/{name}")
    (detail,) = stand_ins.failures(program).values()
    assert "SIGSEGV" in detail
    assert detail.endswith("For a backtrace, install gdb.")


@pytest.mark.parametrize(
    ("target", "package"), [("linux-aarch64", "qemu-user"), ("windows-x86_64", "wine wine64")]
)
def test_missing_emulator_fails_a_foreign_target(stand_ins, monkeypatch, target, package):
    wheel = stand_ins.wheel(target)
    monkeypatch.setenv("PATH", "")
    report = stand_ins.verify(wheel)
    assert (report.passed, report.method) == (False, Method.INSPECTED)
    assert f"`apt install {package}`" in report.checks[-1].detail


def test_older_cpus_without_qemu_are_not_run(stand_ins, monkeypatch):
    program = stand_ins.program("linux-x86_64")
    monkeypatch.setenv("PATH", "")
    report = stand_ins.verify(program)
    assert (report.passed, report.method) == (True, Method.NATIVE)
    assert "NOT RUN  machine as Nehalem" in report.as_text()
    assert [check["passed"] for check in report_as_json(report)["checks"][-2:]] == [None, None]
    assert "`apt install qemu-user`" in report.as_text()


@pytest.mark.extended
def test_a_project_needs_no_pins_of_its_own(stand_ins, require_emulator):
    require_emulator("linux-aarch64")
    shutil.rmtree(stand_ins.root / "toolchains")
    glibc = "import os; assert os.confstr('CS_GNU_LIBC_VERSION') == 'glibc 2.17'\nimport ctypes"
    edit(stand_ins.root / "doubler/__init__.py", "import ctypes", glibc)
    report = stand_ins.verify(stand_ins.wheel("linux-aarch64"))
    assert report.passed and report.answers, report.as_text()


@pytest.mark.parametrize("target", ["musllinux-aarch64", "windows-x86_64"])
@pytest.mark.extended
def test_a_foreign_program_runs_with_its_arguments(stand_ins, require_emulator, target):
    code = PLATFORMS[target].code
    require_emulator(code)
    program = stand_ins.program(code, fault="return 0")
    plan = replace(stand_ins.plan, verify_section=None)
    report = verify_program(program, PLATFORMS[target], plan, [])
    assert (report.target, report.method) == (target, Method.EMULATED)
    assert (report.checks[-1].name, report.checks[-1].passed) == ("run", True)


@pytest.mark.extended
def test_wine_leaves_nothing_behind(require_emulator, tmp_path, monkeypatch):
    monkeypatch.setenv("WINEPREFIX", str(tmp_path / "the user's own"))
    with wine_session(require_emulator("windows-x86_64")) as wine:
        prefix = wine.variables["WINEPREFIX"]
        (server,) = (each for each in psutil.process_iter() if serves(each, prefix))
        assert "Windows" in capture([wine.program, "cmd", "/c", "ver"], env=wine.variables).stdout
    assert not serves(server, prefix)
    assert not Path(prefix).exists()
    assert list(tmp_path.iterdir()) == []


def test_wine_runs_at_fixed_addresses_where_that_is_allowed(tmp_path):
    program = tmp_path / "Zoë's wine"
    program.write_text('#!/bin/sh\ncat "$1"\n')
    program.chmod(0o755)
    flags = capture([_with_fixed_addresses(str(program), tmp_path), "/proc/self/personality"])
    is_allowed = capture(["setarch", "-R", "true"]).succeeded
    assert bool(int(flags.stdout, 16) & 0x40000) == is_allowed  # ADDR_NO_RANDOMIZE


def serves(process, prefix):
    try:
        return "wineserver" in process.name() and process.environ().get("WINEPREFIX") == prefix
    except psutil.Error:
        return False
