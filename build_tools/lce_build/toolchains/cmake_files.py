"""CMake toolchain files that need no variables, for builds that lce-build does not configure."""

import os
from pathlib import Path

from lce_build.config.plan import Compiler
from lce_build.config.tool_lock import Lock
from lce_build.platforms.table import Platform
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.files import fingerprint
from lce_build.toolchains.gcc_projects import cmake_toolchain, project_gcc
from lce_build.toolchains.provision import provision
from lce_build.toolchains.zig import CMAKE_TOOLCHAIN


def toolchain_file(lock: Lock, target: Platform, compiler: Compiler) -> Path:
    """Installs a target's compiler, and returns its toolchain file."""
    if gcc := project_gcc(lock, target, compiler):
        return cmake_toolchain(gcc, is_release=False)
    text = (
        f"set(LCE_TARGET {target.name})\n"
        f"set(LCE_ZIG [=[{provision(lock.tool('zig')).entry.as_posix()}]=])\n"
        f"include([=[{CMAKE_TOOLCHAIN.as_posix()}]=])\n"
    )

    def write(folder: Path) -> None:
        (folder / "toolchain.cmake").write_bytes(os.fsencode(text))

    folder = cache_folder("tools") / f"zig-cmake-{fingerprint(text)}"
    return fill_once(folder, write) / "toolchain.cmake"
