"""Zig's Clang as the compiler of a wheel, for the targets that have no GCC."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from lce_build.config.tool_lock import Lock
from lce_build.config.wheel_builds import WheelBuild
from lce_build.toolchains import zig
from lce_build.toolchains.provision import provision
from lce_build.wheels.tools import UNIX_PYTHON_FLAGS, Tools, alias

# As CMake and Meson call GNU windres: options, then the input and the output.
_WINDRES = """\
#!/bin/sh
case $1 in --version | /\\?) echo "GNU windres (zig rc)"; exit ;; esac
input= output= last=
for word; do
  shift
  case "$last $word" in
    "-O "* | *" -O" | *" -i" | *" -o" | *" --"*) ;;
    "-I "* | "-D "* | *" -"*) set -- "$@" "$word" ;;
    *.rc) input=$word ;;
    *) output=$word ;;
  esac
  last=$word
done
exec {zig} rc /:auto-includes gnu /:output-format coff "$@" /fo "$output" -- "$input"
"""


def zig_tools(build: WheelBuild, lock: Lock, work: Path, prefixes: Sequence[Path]) -> Tools:
    platform, python, installed = build.platform, build.python, provision(lock.tool("zig"))
    triple = zig.triple_of(platform, build.oldest_system)
    clang = zig.clang_options(installed, triple)
    flags = [*clang.common, "-fPIC", f"-ffile-prefix-map={work}=.", "-Qunused-arguments"]
    if platform.system == "windows":
        flags.append("-DMS_WIN64=")
        if python.is_free_threaded:
            flags.append("-DPy_GIL_DISABLED=1")
        # MSVC lets any code call _xgetbv. Clang never emits it unasked.
        flags.append("-mxsave")
        flags += ["-ivfsoverlay", str(zig.any_case_overlay(installed))]
    own = [word for prefix in prefixes for word in ("-isystem", str(prefix / "include"))]
    libraries = [f"python{python.abi[2:]}.lib", "" if python.is_free_threaded else "python3.lib"]
    settings = {
        "driver": "zig",
        "compiler_type": "clang",
        "zig": str(installed.entry),
        "clang": str(work / "bin" / "zig-clang"),
        "flags": flags,
        "cxx_headers": clang.for_cxx,
        "c_headers": [*own, *clang.for_c],
        "link_flags": ["-target", triple, *zig.link_flags()],
        "zig_variables": {
            **zig.cache_variables(installed),
            "ZIG_LOCAL_CACHE_DIR": f"{work}/.cache/zig",
        },
        "python_libraries": [name and f"{work}/python/libs/{name}" for name in libraries],
    }
    scripts = {name: alias(installed.entry, name) for name in ("ar", "ranlib", "dlltool")}
    scripts |= {
        "zig-clang": alias(installed.entry, "clang"),
        "strip": alias("true"),  # Each link has done so.
        "windres": _WINDRES.format(zig=shlex.quote(str(installed.entry))),
    }
    cmake = {
        "CMAKE_RC_COMPILER": str(work / "bin" / "windres"),
        "CMAKE_LINK_DEPENDS_USE_LINKER": "OFF",
        "CMAKE_CXX_SCAN_FOR_MODULES": "OFF",
        "CMAKE_BUILD_WITH_INSTALL_RPATH": "ON",  # Or installing would edit each binary.
        "CMAKE_BUILD_WITH_INSTALL_NAME_DIR": "ON",
    }
    macos = {"MACOSX_DEPLOYMENT_TARGET": ".".join(map(str, build.oldest_system))}
    languages = {"cc": ("cc", "gcc", "clang"), "c++": ("c++", "g++", "clang++")}
    variables = macos if platform.system == "macos" else {}
    return Tools(settings, languages, UNIX_PYTHON_FLAGS, scripts, variables, cmake)
