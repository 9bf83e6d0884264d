"""Builds the CMake targets of release.yaml in the checkout, to work on them."""

from pathlib import Path

from lce_build.build.drivers.cmake_pinned import build_targets
from lce_build.build.options import BuildOptions
from lce_build.config.plan import Plan
from lce_build.system.console import say
from lce_build.system.errors import UsageError
from lce_build.toolchains.refresh import read_current_lock

HOST = "host"
"""This machine, with its own compiler."""


def build_cmake(plan: Plan, options: BuildOptions, target_name: str = HOST) -> Path:
    """Builds the plan's CMake targets for one platform, and returns the build folder."""
    if not plan.cmake_targets:
        raise UsageError("release.yaml lists no CMake targets. Add `cmake: {targets: [NAME]}`.")
    target = None if target_name == HOST else plan.target(target_name)
    folder, lock = plan.root / "build" / "cmake" / target_name, read_current_lock(plan.root)
    names = plan.cmake_targets
    for file in build_targets(plan.root, folder, names, target, lock, options, plan.compiler):
        say(f"Built {file}")
    return folder
