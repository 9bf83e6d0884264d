"""The tools that are installed beside a wheel's build."""

import pytest

from lce_build.config.tool_lock import lock_with_defaults
from lce_build.config.wheel_builds import WheelBuild
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.host import host_name
from lce_build.platforms.pythons import Python
from lce_build.platforms.table import PLATFORMS, QEMU
from lce_build.wheels.prefetch import tools_for

HOST, ARM = "linux-x86_64", "linux-aarch64"
COMMON = [(name, HOST) for name in ("cp312", "wheel-tools", "cmake", "ninja")]


@pytest.mark.parametrize(
    ("target", "own"),
    [
        (
            ARM,
            [(f"gcc-{ARM}", HOST), ("cp312", ARM)]
            + [(f"glibc-2_{minor}-{ARM}", ARM) for minor in (17, 28)],
        ),
        ("macos-arm64", [("zig", HOST), ("llvm", HOST), ("cp312-macos", "macos-arm64")]),
    ],
)
def test_only_the_targets_own_tools_are_fetched(require, tmp_path, target, own):
    require(host_name() == HOST and QEMU[ARM].find(), "qemu, on x86-64 Linux")
    build = WheelBuild(PLATFORMS[target], Python(False, 12), WheelSettings())
    found = tools_for(build, lock_with_defaults(tmp_path))
    assert sorted((tool.name, system) for tool, system in found) == sorted(COMMON + own)
