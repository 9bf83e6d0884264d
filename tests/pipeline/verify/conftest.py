import os
import shutil
import subprocess
from pathlib import Path

import pytest

from lce_build.builders import artifacts_of
from lce_build.config.release_file import read_plan
from lce_build.platforms.host import host_name
from lce_build.platforms.table import QEMU, WINE
from lce_build.verify.artifact import verify_artifact, verify_built
from lce_build.wheels.packing import pack_wheel
from tests.pipeline.core.conftest import mirror, project
from tests.pipeline.core.support import edit

__all__ = ["mirror", "project"]

HERE = Path(__file__).parent
# Each target's tag, and zig's name for it.
TARGETS = {
    "linux-x86_64": ("manylinux_2_17_x86_64", "x86_64-linux-gnu"),
    "linux-aarch64": ("manylinux_2_17_aarch64", "aarch64-linux-gnu"),
    "linux-armv7": ("manylinux_2_17_armv7l", "arm-linux-gnueabihf"),
    "windows-x86_64": ("win_amd64", "x86_64-windows-gnu"),
    "macos-arm64": ("macosx_13_0_arm64", "aarch64-macos.13.0"),
    "macos-x86_64": ("macosx_13_0_x86_64", "x86_64-macos.13.0"),
}
RELEASE_YAML = """\
version: 1
targets:
{targets}
wheel:
  sources: [doubler/**/*.py]
  libraries: [{{label: "//:library", folder: doubler}}]
cmake: {{targets: [doubler], program: doubler}}
verify:
  known_answers: check.py
  threads: [1, 2]
  timeout: 2m
"""
FREESTANDING = ["-nostdlib", "-rtlib=none", "-O0", "-fno-sanitize=all", "-fno-stack-protector"]


class StandIns:
    """Builds stand_in.c as any target's wheel or program, in a project that releases them all."""

    def __init__(self, root, zig):
        self.root, self.zig = root, zig
        targets = "\n".join(
            f"  {name}: {{bazel_platform: '//:any', wheel_platform: {tag}, program: {name}.exe}}"
            for name, (tag, _) in TARGETS.items()
        )
        (root / "release.yaml").write_text(RELEASE_YAML.format(targets=targets))
        shutil.copy(HERE / "stand_in_answers.py", root / "check.py")
        edit(root / "doubler/__init__.py", "libdoubler.so", "doubler.dll")

    @property
    def plan(self):
        return read_plan(self.root / "release.yaml")

    def compile_text(self, text, name, triple, *flags):
        """Returns the bytes of a library that is built from other source."""
        (file := self.root / "other.c").write_text(text)
        return self.compile(name, triple, "-shared", *flags, file=file).read_bytes()

    def compile(self, name, triple, *flags, fault="", file=HERE / "stand_in.c"):
        output = self.root / name
        source = [f"-DFAULT={fault}", file]
        command = [self.zig, "cc", "-target", triple, *FREESTANDING, *source, *flags, "-o", output]
        caches = dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], self.root / "zig")
        subprocess.run(command, env={**os.environ, **caches}, check=True)
        return output

    def wheel(self, target, *flags, fault="", triple=None, patch=bytes):
        triple = triple or TARGETS[target][1]
        library = self.compile("doubler.dll", triple, "-shared", *flags, fault=fault)
        library.write_bytes(patch(library.read_bytes()))
        plan, built = self.plan, {"//:library": library}
        wheel = self.root / plan.bazel.file_name(plan.target(target))
        wheel.write_bytes(pack_wheel(self.root, plan.bazel, plan.target(target), built))
        return wheel

    def program(self, target, *flags, fault="", triple=None):
        triple = triple or TARGETS[target][1]
        flags += ("-DPROGRAM", "-Wl,--entry=_start")
        if "windows" in triple:
            flags += ("-lkernel32",)
        program = self.compile(f"{target}.exe", triple, *flags, fault=fault)
        program.chmod(0o644)  # As after a download.
        return program

    def verify(self, file):
        planned = {artifact.file: artifact for artifact in artifacts_of(self.plan)}
        if file.suffix == ".whl" or file.name not in planned:
            return verify_artifact(file, self.plan, planned=planned)
        return verify_built(file, planned[file.name], self.plan, self.root)

    def failures(self, file):
        checks = self.verify(file).checks
        return {check.name: check.detail for check in checks if check.passed is False}


@pytest.fixture
def stand_ins(project, build_tools, require):
    require(host_name() == "linux-x86_64", "x86-64 Linux")
    return StandIns(project, build_tools.zig)


@pytest.fixture
def require_emulator(require):
    def check(target):
        emulator = QEMU.get(target, WINE)
        require(emulator.find(), emulator.name)
        return emulator.find()

    return check


@pytest.fixture
def only_this_cpu(monkeypatch):
    """Saves the time that qemu takes, where a test is about something else."""
    monkeypatch.setattr("lce_build.verify.running.OLDER_CPUS", {})
