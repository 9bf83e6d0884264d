"""Zig's Clang with LLD as the compiler of a wheel, for the targets that have no GCC."""

import os
import pickle
import sys
from collections.abc import Sequence
from pathlib import Path

from lce_build.config.tool_lock import Lock
from lce_build.config.wheel_builds import WheelBuild
from lce_build.system.cache import CACHE_VARIABLE, cache_folder, completion_marker
from lce_build.system.files import write_atomically
from lce_build.system.process import module_command
from lce_build.toolchains import shared_libcxx, zig
from lce_build.toolchains.shared_libcxx import SharedLibcxx, header_flags
from lce_build.toolchains.sysroot import Sysroot
from lce_build.wheels.compilers import driver, macos_version, msvc
from lce_build.wheels.tools import UNIX_PYTHON_FLAGS, Tools, alias

_BINUTILS = ("ar", "ranlib", "nm", "strip", "objcopy", "objdump")
_MORE_BINUTILS = {
    "linux": ("readelf",),
    "macos": ("install_name_tool", "otool", "lipo"),
    "windows": ("dlltool",),
}
_LINKER_FLAGS = {
    # GNU ld's defaults, where LLD's differ.
    "linux": ("--undefined-version", "-z", "nostart-stop-gc"),
    # Their debug information would hold the paths of scratch folders.
    "macos": ("-S",),
    # MSVC's binaries hold neither symbols nor unused functions.
    "windows": ("-s", "--gc-sections", "--no-insert-timestamp"),
}
# CMake reads this after its own rules for MinGW, and then does as it would for MSVC.
_CMAKE_RULES = Path(__file__).with_name("msvc_rules.cmake")


def zig_tools(build: WheelBuild, lock: Lock, work: Path, prefixes: Sequence[Path]) -> Tools:
    platform, python, system = build.platform, build.python, build.platform.system
    sysroot = Sysroot(lock, platform, zig.triple_of(platform, build.oldest_system))
    libcxx = None if system == "macos" else SharedLibcxx(sysroot)
    linker = sysroot.linker.name
    libraries = [f"python{python.abi[2:]}.lib", "" if python.is_free_threaded else "python3.lib"]
    own_headers = [f"-isystem{prefix}/include" for prefix in prefixes]
    settings = {
        "driver": "zig",
        "compiler_type": "clang",
        "machine": platform.machine,
        "clang": str(work / "bin" / "zig-clang"),
        "flags": [*_flags(build, sysroot), f"-ffile-prefix-map={work}=.", *own_headers],
        "link_flags": [*sysroot.link_options, f"--ld-path={work}/bin/{linker}"],
        "linker": str(sysroot.linker),
        "linker_flags": _LINKER_FLAGS[system],
        "sysroot": str(sysroot.root / "lib"),
        "build_libcxx": libcxx and _command_to_build(libcxx, work),
        "libcxx_marker": libcxx and str(completion_marker(libcxx.folder)),
        "python_libraries": [name and f"{work}/python/libs/{name}" for name in libraries],
    }
    scripts = {
        name: alias(sysroot.llvm / f"llvm-{name.replace('_', '-')}")
        for name in (*_BINUTILS, *_MORE_BINUTILS[system])
    }
    scripts["zig-clang"] = alias(sysroot.zig.entry, "clang")
    scripts[linker] = alias(
        sys.executable, "-I", "-S", driver.__file__, work / "compiler.json", "ld"
    )
    cmake = {
        "CMAKE_CXX_SCAN_FOR_MODULES": "OFF",
        # Or each binary would keep room for the paths of scratch folders.
        "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",
        "CMAKE_BUILD_WITH_INSTALL_NAME_DIR": "ON",
    }
    if system == "windows":
        preprocessor = [f"--preprocessor-arg={word}" for word in ("-E", "-xc", "-DRC_INVOKED")]
        scripts["windres"] = alias(
            sysroot.llvm / "llvm-windres",
            *("--target=pe-x86-64", f"--preprocessor={work}/bin/cc", *preprocessor),
        )
        cmake["CMAKE_RC_COMPILER"] = str(work / "bin" / "windres")
        for ending in ("", "_C", "_CXX"):  # A project may set one of them itself.
            cmake[f"CMAKE_USER_MAKE_RULES_OVERRIDE{ending}"] = str(_CMAKE_RULES)
    default = ".".join(map(str, build.oldest_system))
    macos = {macos_version.VARIABLE: os.environ.get(macos_version.VARIABLE) or default}
    return Tools(
        settings,
        languages={"cc": ("cc", "gcc", "clang"), "c++": ("c++", "g++", "clang++")},
        python_flags=("-O2", "-DNDEBUG") if system == "windows" else UNIX_PYTHON_FLAGS,
        scripts=scripts,
        variables=macos if system == "macos" else {},
        cmake=cmake,
        runtime_folders=[libcxx.folder] if libcxx else [],
    )


def _flags(build: WheelBuild, sysroot: Sysroot) -> list[str]:
    """Returns the flags that come before a project's own."""
    target = sysroot.options.common
    if build.platform.system == "macos":  # With no version here, Clang takes the project's.
        target = ["--no-default-config", f"--target={build.platform.machine}-apple-darwin"]
        target.append("-nostdinc")
    if build.platform.system == "windows":
        target = [*target, *msvc.SEMANTICS, "-DMS_WIN64=", f"-idirafter{sysroot.root}/include"]
        target += ["-ivfsoverlay", str(zig.any_case_overlay(sysroot.zig))]
        target += ["-DPy_GIL_DISABLED=1"] if build.python.is_free_threaded else []
    return [*target, *header_flags(sysroot), "-fPIC", "-Qunused-arguments"]


def _command_to_build(libcxx: SharedLibcxx, work: Path) -> list[str]:
    """Returns the command with which the first link of C++ gets libc++, which takes a minute."""
    write_atomically(request := work / "libcxx.pickle", pickle.dumps(libcxx))
    cache = f"{CACHE_VARIABLE}={cache_folder('tools').parent}"
    return ["env", cache, *module_command(shared_libcxx.__name__), str(request)]
