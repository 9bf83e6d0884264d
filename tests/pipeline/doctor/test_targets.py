import re
import struct

import pytest

from lce_build.config.release_file import read_plan
from lce_build.doctor.emulators import check_emulator, emulators_for
from lce_build.doctor.probe import Program
from lce_build.doctor.project import find_project
from lce_build.doctor.zig_targets import check_zig, run_for_target
from lce_build.platforms.host import host_name
from lce_build.toolchains.zig import Runtime, link_flags
from tests.pipeline.core.support import ROOT


@pytest.fixture
def arm_program(tmp_path):
    """Writes a 32-bit Arm program by hand, since a compiler would first build its runtime."""

    def write(*, crashes=False, loader=b""):
        text = b"84 By hand\n"
        write_text = [0xE3A00001, 0xE28F1014, 0xE3A02000 + len(text), 0xE3A07004, 0xEF000000]
        leave = [0xE3A00000 + crashes, 0xE3A07001, 0xEF000000]
        body = struct.pack("<8I", *write_text, *leave) + text
        base, start = 0x10000, 52 + 2 * 32
        size = start + len(body)
        fields = (2, 40, 1, base + start, 52, 0, 0x5000000, 52, 32, 2, 0, 0, 0)
        header = b"\x7fELF\1\1\1".ljust(16, b"\0") + struct.pack("<2H5I6H", *fields)
        interpreter = struct.pack("<8I", 3 if loader else 0, size, 0, 0, *[len(loader)] * 2, 4, 1)
        load = struct.pack("<8I", 1, 0, base, base, size, size, 5, 0x1000)
        path = tmp_path / "arm probe"
        path.write_bytes(header + interpreter + load + body + loader)
        path.chmod(0o755)
        return Program(path, 84)

    return write


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ({}, "ok", "By hand built and ran"),
        ({"crashes": True}, "failed", "under qemu-arm, the program exited with code 1"),
        ({"loader": b"/lib/ld-absent.so.3\0"}, "warning", "not run: the target's C library"),
    ],
)
def test_under_qemu(arm_program, bare_path, require, options, status, words):
    require(bare_path("qemu-arm"), "qemu-user")
    result = run_for_target("zig", arm_program(**options), "linux-armv7")
    assert result.status == status
    assert words in result.detail


@pytest.mark.parametrize(
    ("target", "status"), [("linux-armv7", "warning"), ("macos-arm64", "skipped")]
)
def test_without_an_emulator_nothing_passes(arm_program, bare_path, target, status):
    result = run_for_target("zig", arm_program(), target)
    assert result.status == status
    assert "not run" in result.detail


def test_an_emulator_matters_only_to_its_target(bare_path, script):
    wine = emulators_for("linux-x86_64")["windows-x86_64"]

    def statuses():
        return [check_emulator("wine", emulator=wine, needed=it).status for it in (True, False)]

    assert statuses() == ["warning", "skipped"]
    script("wine64", "exit 1")
    assert statuses() == ["failed", "warning"]


@pytest.mark.slow
@pytest.mark.extended
def test_this_project_with_its_pinned_tools(doctor, here, host_compiler, require):
    require(host_name() == "linux-x86_64", "a machine that Bazel is pinned for")
    run = doctor("--json", "--config", ROOT / "release.yaml")
    assert (run.code, run.failed) == (0, set())
    for name in ("cmake", "ninja or make", "bazel"):
        assert run.checks[name]["detail"].startswith("the pinned")
    for name in ("c compiler", "c++ compiler", "zig linux-x86_64"):
        assert "built and ran" in run.checks[name]["detail"]
    for target in read_plan(ROOT / "release.yaml").targets:
        assert re.search("built and ran|compiled", run.checks[f"zig {target.name}"]["detail"])


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    ("triple", "status"), [("aarch64-macos.14.1", "skipped"), ("z80", "failed")]
)
def test_a_foreign_target_is_only_compiled_until_it_has_been_built(monkeypatch, triple, status):
    runtime = Runtime(triple, link_flags())
    monkeypatch.setattr("lce_build.doctor.zig_targets.runtime_of", lambda _: runtime)
    project = find_project(ROOT / "release.yaml", ROOT)
    result = check_zig("zig", project=project, target="new")
    assert result.status == status
    assert ("not linked" if status == "skipped" else "z80") in result.detail
