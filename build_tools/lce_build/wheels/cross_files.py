"""Writes the files that describe a wheel's target to Python, CMake, Meson and pkg-config."""

import json
import shutil
import sysconfig
from pathlib import Path

from lce_build.platforms.table import Platform
from lce_build.system.environments import python_of
from lce_build.wheels import cross_python, msvc_backends, parallel_setuptools
from lce_build.wheels.compilers.common import EXTENSION_MARK, LINKED_LIST
from lce_build.wheels.plug_ins import install_plug_in
from lce_build.wheels.toolchain import Toolchain
from lce_build.wheels.uname import RELEASES

_POLICY_FILE = "policy.cmake"


def describe_target(toolchain: Toolchain, source: Path) -> None:
    (toolchain.work / "python.json").write_text(json.dumps(_python_settings(toolchain, source)))
    (toolchain.work / "toolchain.cmake").write_text(_cmake_file(toolchain), encoding="utf-8")
    (toolchain.work / _POLICY_FILE).write_text("cmake_policy(SET CMP0190 NEW)\n")
    _write_pkg_config_file(toolchain)


def adapt_venv(toolchain: Toolchain) -> None:
    """Sets up the build environment for the target, once the build requirements are installed."""
    site = next(toolchain.venv.glob("lib/python*/site-packages"))
    shutil.copy(cross_python.__file__, site / "_lce_cross.py")
    (site / "_lce_cross.pth").write_text("import _lce_cross; _lce_cross.activate()\n")
    install_plug_in(parallel_setuptools, site)
    meson = _meson_file(toolchain)
    if toolchain.build.platform.system == "windows":
        meson += msvc_backends.adapt(site)
    toolchain.meson_file.write_text(meson, encoding="utf-8")


def _python_settings(toolchain: Toolchain, source: Path) -> dict[str, object]:
    build, platform = toolchain.build, toolchain.build.platform
    suffixes, include = (
        build.python.module_suffixes(platform),
        toolchain.work / "python" / "include",
    )
    version = ".".join(map(str, build.oldest_system))
    shared = "-shared -undefined dynamic_lookup" if platform.system == "macos" else "-shared"
    cc, cxx = toolchain.program("cc"), toolchain.program("c++")
    with (include / "pyconfig.h").open() as file:
        sizes = {k: v for k, v in sysconfig.parse_config_h(file).items() if "SIZEOF_" in k}
    variables = {
        **({"SIZEOF_LONG": 4, "SHLIB_SUFFIX": ".dll"} if platform.system == "windows" else sizes),
        **dict.fromkeys(["BASECFLAGS", "CPPFLAGS", "LDFLAGS", "LIBS", "LIBPYTHON"], ""),
        **dict.fromkeys(["CFLAGS", "OPT"], " ".join(toolchain.tools.python_flags)),
        "CCSHARED": f"-fPIC {EXTENSION_MARK}",
        **dict.fromkeys(["CC", "LINKCC"], cc),
        **dict.fromkeys(["LDSHARED", "BLDSHARED"], f"{cc} {shared}"),
        **dict.fromkeys(["INCLUDEPY", "CONFINCLUDEPY"], str(include)),
        **dict.fromkeys(["LIBDIR", "LIBPL"], str(toolchain.work / "python" / "libs")),
        "CXX": cxx,
        "LDCXXSHARED": f"{cxx} {shared}",
        "AR": toolchain.program("ar"),
        "RANLIB": toolchain.program("ranlib"),
        "LIBPC": str(toolchain.work / "pkgconfig"),
        "Py_ENABLE_SHARED": 0,
        "EXT_SUFFIX": suffixes[0],
        "SOABI": suffixes[0].split(".")[1],
        "MULTIARCH": platform.multiarch,
        "HOST_GNU_TYPE": platform.triple,
    }
    names = {"linux": "linux", "windows": "win", "macos": f"macosx-{version}"}
    return {
        "is_native": build.is_native,
        "platform": f"{names[platform.system]}-{platform.machine.lower()}",
        "variables": variables,
        "suffixes": suffixes,
        "markers": platform.markers,
        "bits": platform.bits,
        "release": RELEASES[platform.system],
        "macos": version,
        "libc": ["glibc", version] if "gnu" in platform.multiarch else ["", ""],
        # scikit-build-core chooses among the project's overrides there.
        "project": [
            f"{source}/",
            f"{toolchain.venv}/lib/python{build.python.name}/site-packages/scikit_build_core/settings/",
        ],
        "linked_list": str(toolchain.work / LINKED_LIST),
        "ran_foreign": str(toolchain.ran_foreign),
    }


def _write_pkg_config_file(toolchain: Toolchain) -> None:
    """Writes the .pc files through which Meson finds Python's headers."""
    python = toolchain.build.python
    lines = ["Name: Python", "Description: Python", f"Version: {python.version}"]
    lines += [f"Cflags: -I{toolchain.work}/python/include", "Libs:", ""]
    for name in ("python3", f"python-{python.version}", f"python-{python.name}"):
        (toolchain.work / "pkgconfig" / f"{name}.pc").write_text("\n".join(lines), encoding="utf-8")


def _cmake_file(toolchain: Toolchain) -> str:
    build, platform, python = toolchain.build, toolchain.build.platform, toolchain.work / "python"
    values = {
        "CMAKE_C_COMPILER": toolchain.program("cc"),
        "CMAKE_CXX_COMPILER": toolchain.program("c++"),
        **toolchain.tools.cmake,
    }
    cached = {
        **{
            f"CMAKE_{prefix}AR": toolchain.program("ar")
            for prefix in ("", "C_COMPILER_", "CXX_COMPILER_")
        },
        **{
            f"CMAKE_{prefix}RANLIB": toolchain.program("ranlib")
            for prefix in ("", "C_COMPILER_", "CXX_COMPILER_")
        },
        "CMAKE_STRIP": toolchain.program("strip"),
        "CMAKE_INSTALL_NAME_TOOL": toolchain.program("install_name_tool"),
    }
    for name in ("Python", "Python3", "PYTHON"):
        cached[f"{name}_INCLUDE_DIR"] = str(python / "include")
        if platform.system == "windows":
            cached[f"{name}_LIBRARY"] = str(python / f"libs/python{build.python.abi[2:]}.lib")
            cached[f"{name}_SABI_LIBRARY"] = str(
                next(python.glob("libs/python3*.lib")).with_name(
                    "python3t.lib" if build.python.is_free_threaded else "python3.lib"
                )
            )
    if not build.is_native:
        roots = [*toolchain.prefixes, toolchain.work, toolchain.tools.sysroot]
        values |= {
            "CMAKE_SYSTEM_NAME": platform.markers["platform_system"],
            "CMAKE_SYSTEM_VERSION": RELEASES[platform.system],
            "CMAKE_SYSTEM_PROCESSOR": platform.machine,
            "CMAKE_CROSSCOMPILING_EMULATOR": toolchain.program("emulator"),
            "CMAKE_FIND_ROOT_PATH": ";".join(map(str, filter(None, roots))),
            "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        }
        kinds = ("LIBRARY", "INCLUDE", "PACKAGE")
        values |= {f"CMAKE_FIND_ROOT_PATH_MODE_{kind}": "ONLY" for kind in kinds}
    if platform.system == "macos":
        cached["CMAKE_OSX_ARCHITECTURES"] = platform.machine
    lines = [f"set({name} [==[{value}]==])\n" for name, value in values.items()]
    lines += [
        f'set({name} [==[{value}]==] CACHE STRING "" FORCE)\n' for name, value in cached.items()
    ]
    if build.python.is_free_threaded and not build.is_native:
        # Without this policy, FindPython takes the interpreter to have a GIL, and does not ask it.
        lines.append("set(CMAKE_POLICY_DEFAULT_CMP0190 NEW)\n")
        lines.append(
            f"list(APPEND CMAKE_PROJECT_INCLUDE [==[{toolchain.work / _POLICY_FILE}]==])\n"
        )
    return "".join(lines)


def _meson_file(toolchain: Toolchain) -> str:
    platform = toolchain.build.platform
    programs = {name: toolchain.program(name) for name in ("ar", "strip", "windres", "pkg-config")}
    programs |= {"c": toolchain.program("cc"), "cpp": toolchain.program("c++")}
    if "fortran" in toolchain.tools.languages:
        programs["fortran"] = toolchain.program("gfortran")
    # In a cross build, Meson uses only those that are listed, such as numpy-config.
    for path in [*toolchain.venv.glob("bin/*-config"), *toolchain.venv.glob("bin/cython")]:
        programs[path.name] = str(path)
    programs["python"] = str(python_of(toolchain.venv))
    cpu = platform.triple.partition("-")[0]
    machine = {"system": platform.markers["platform_system"].lower(), "endian": "little"}
    machine |= {"cpu_family": cpu, "cpu": cpu}

    def section(name: str, values: dict[str, str]) -> str:
        return f"[{name}]\n" + "".join(f"{key} = {value!r}\n" for key, value in values.items())

    text = section("binaries", programs) + section("host_machine", machine)
    # NumPy and SciPy would otherwise have to run a program to learn this.
    properties = section("properties", {"longdouble_format": _long_double_format(platform)})
    return f"{text}{properties}needs_exe_wrapper = true\n"


def _long_double_format(platform: Platform) -> str:
    if platform.cpu == "x86_64" and platform.system != "windows":
        return "INTEL_EXTENDED_16_BYTES_LE"
    return "IEEE_QUAD_LE" if platform.code == "linux-aarch64" else "IEEE_DOUBLE_LE"
