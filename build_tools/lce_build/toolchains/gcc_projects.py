"""Presents a manylinux GCC to Bazel and CMake. As a program, it fills a Bazel repository.

A release links C++ to the shared runtime, and ships that. Any other build links it statically,
so that its programs run wherever they are copied.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from lce_build.config.plan import Compiler
from lce_build.config.tool_lock import Lock, lock_with_defaults
from lce_build.config.wheel_settings import parse_glibc
from lce_build.platforms.host import host_name
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.errors import exit_code_of
from lce_build.system.files import fingerprint, sha256_of
from lce_build.system.process import module_command
from lce_build.toolchains import gcc as gcc_module
from lce_build.toolchains.gcc import LIKE_GCC_14, PARTS_OF_LIBC, Gcc, gcc_for

_HERE = Path(__file__).parent
_SPECS = {
    "always": f"*lib:\n+ --push-state --as-needed -lm --pop-state {' '.join(PARTS_OF_LIBC)}\n\n"
    "*link:\n+ -rpath-link=%:getenv(LCE_GCC_RUNTIMES /)\n",
    "release": "*self_spec:\n+ %<mtune=native %{march=native|mcpu=native:%e"
    "-march=native would tie the release to this machine's CPU. Turn that option off}\n",
}
_DRIVERS = {"c": "gcc", "c++": "g++", "fortran": "gfortran"}
_CMAKE_COMPILER = """\
#!/bin/sh
# Parallel LTO puts GCC's path in a makefile without quotes. With no Make, it runs serially.
case {runtimes} in *[!A-Za-z0-9_/.+-]*) export MAKE=false ;; esac
LCE_GCC_RUNTIMES={runtimes} exec {command} "$@"
"""
_BUILD_FILE = """\
load("@lce_toolchains//:gcc_toolchain.bzl", "gcc_toolchain")

gcc_toolchain(name = "gcc", triple = {triple!r}, c_flags = {c!r}, cxx_flags = {cxx!r})
"""


def uses_gcc(lock: Lock, target: Platform, compiler: Compiler) -> bool:
    """Tells whether GCC builds for a target. Where none is pinned, zig's Clang does."""
    if compiler is not Compiler.GCC or not target.gcc_triple:
        return False
    return host_name() in lock.tool(f"gcc-{target.name}").hosts


def project_gcc(lock: Lock, target: Platform, compiler: Compiler) -> Gcc | None:
    """Installs the GCC that builds for a target, if one does."""
    return gcc_for(lock, target, target.oldest) if uses_gcc(lock, target, compiler) else None


def cmake_toolchain(gcc: Gcc, *, is_release: bool) -> Path:
    """Returns a CMake toolchain file that needs no variables."""

    def write(folder: Path) -> None:
        _write_specs(folder)
        flags = [*gcc.flags, f"-specs={folder / 'always.specs'}"]
        flags.append(f"-specs={folder / 'release.specs'}" if is_release else "-static-libstdc++")
        # In scripts, since a project may overwrite CMake's variables for flags.
        for language, name in _DRIVERS.items():
            command = shlex.join([str(gcc.program(name)), *flags, *LIKE_GCC_14.get(language, ())])
            text = _CMAKE_COMPILER.format(runtimes=shlex.quote(str(gcc.runtimes)), command=command)
            (folder / name).write_bytes(os.fsencode(text))
            (folder / name).chmod(0o755)
        variables = {
            "CMAKE_SYSTEM_PROCESSOR": gcc.triple.partition("-")[0],
            "CMAKE_SYSROOT": gcc.sysroot,
            "_lce_scripts": folder,
            "_lce_programs": gcc.program(""),
        }
        lines = [f"set({name} [=[{value}]=])\n" for name, value in variables.items()]
        lines.append(f"include([=[{_HERE / 'cmake/gcc.cmake'}]=])\n")
        (folder / "toolchain.cmake").write_bytes(os.fsencode("".join(lines)))

    key = fingerprint(gcc, is_release, _HERE, _own_digest())
    return fill_once(cache_folder("tools") / f"gcc-cmake-{key}", write) / "toolchain.cmake"


def repository_command(workspace: Path, lock: Lock) -> str:
    """Returns the shell command that, given a target and perhaps a glibc, fills the current folder.

    Bazel runs it once it needs that target's GCC, and again whenever the command changes.
    """
    pins = [tool for tool in lock.tools if tool.name.startswith("gcc-")]
    module = "lce_build.toolchains.gcc_projects"
    return shlex.join([*module_command(module), str(workspace), fingerprint(pins, _own_digest())])


def _own_digest() -> str:
    return fingerprint(sha256_of(Path(__file__)), sha256_of(Path(gcc_module.__file__)))


def _write_specs(folder: Path) -> None:
    for name, text in _SPECS.items():
        (folder / f"{name}.specs").write_text(text)


def _fill_repository(workspace: Path, target: Platform, glibc: str, folder: Path) -> None:
    oldest = parse_glibc(glibc) if glibc else target.oldest
    gcc = gcc_for(lock_with_defaults(workspace), target, oldest)
    for name in ("bin", "lib", "libexec", gcc.triple):
        (folder / name).symlink_to(gcc.root / name)
    (folder / "runtimes").symlink_to(gcc.runtimes)
    _write_specs(folder)
    # A remote worker gets copies, which find their libraries only from a folder beside lib/.
    (folder / "binutils").mkdir()
    for name in ("ar", "as"):
        (folder / "binutils" / name).symlink_to(gcc.program(name))
    linker = Path(shutil.copy(gcc.program("ld"), folder / "binutils/ld"))
    linker.write_bytes(_without_prefix(linker.read_bytes(), gcc.root))
    facts = {"triple": gcc.triple, "c": LIKE_GCC_14["c"], "cxx": LIKE_GCC_14["c++"]}
    (folder / "BUILD.bazel").write_text(_BUILD_FILE.format(**facts))


def _without_prefix(program: bytes, prefix: Path) -> bytes:
    """Takes out the path that conda wrote in, which would make each link's key this machine's."""
    path = os.fsencode(prefix)
    return re.sub(
        re.escape(path) + rb"[^\0]*",
        lambda text: text[0].replace(path, b"/gcc").ljust(len(text[0]), b"\0"),
        program,
    )


if __name__ == "__main__":
    project, _, platform, version = sys.argv[1:]
    request = (Path(project), PLATFORMS[platform], version, Path())
    sys.exit(exit_code_of(lambda: _fill_repository(*request)))
