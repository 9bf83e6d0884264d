"""A manylinux GCC as the compiler of a wheel."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from lce_build.config.tool_lock import Lock
from lce_build.config.wheel_builds import WheelBuild
from lce_build.platforms.host import host_name
from lce_build.platforms.table import PLATFORMS
from lce_build.system.cache import cache_folder
from lce_build.toolchains.gcc import LIKE_GCC_14, PARTS_OF_LIBC, Gcc, gcc_for
from lce_build.wheels.tools import UNIX_PYTHON_FLAGS, Tools, alias

_PROGRAMS = {"cc": "gcc", "c++": "g++", "fortran": "gfortran", "cpp": "cpp"}
# No other compiler may stand in, as it would build for this machine's own system.
_OTHER_NAMES = {"cc": ("cc", "clang"), "c++": ("c++", "clang++"), "fortran": ("f77", "f90", "f95")}
_BINUTILS = ("as", "ld", "objcopy", "objdump", "readelf", "size", "strings", "strip")
_WITH_LTO_PLUGIN = ("ar", "nm", "ranlib")
# What a newer glibc has added, and what belongs to this machine's compilers and Pythons.
_NOT_A_LIBRARY = re.compile(r"threads\.h|stdbit\.h|proc_service\.h|c\+\+|finclude|python\d.*")


def gcc_tools(build: WheelBuild, lock: Lock, work: Path, prefixes: Sequence[Path]) -> Tools:
    """Describes the compilers for a build's platform. `prefixes` hold libraries for that.

    Without any, they are for programs that only run during the build.
    """
    platform, is_native = build.platform, build.is_native
    gcc = gcc_for(lock, platform, build.oldest_system)
    own = work / ("gcc" if prefixes else "gcc-for-build")
    (own / "lib").mkdir(parents=True, exist_ok=True)
    runtimes, sysroot, tools = gcc.runtimes, gcc.sysroot, cache_folder("tools")
    flags = ["-fPIC", f"-ffile-prefix-map={work}=."]
    if re.search(r"[^\w/.+-]", str(tools), re.ASCII):
        # CMake would misread GCC's log, and lose OpenMP. LTO puts GCC's path in a makefile.
        gcc, tools = _through_link(gcc, tools, own / "tools"), own / "tools"
        flags.append("-no-canonical-prefixes")
    for version in ("3", build.python.name):  # A module gets Python's symbols as it is loaded.
        (own / "lib" / f"libpython{version}.so").write_text("/* An empty linker script. */\n")
    libraries = [prefix / name for prefix in prefixes for name in ("lib", "lib64")]
    last = [f"-isystem{prefix / 'include'}" for prefix in prefixes]
    linker = [
        "--trace",
        "--trace",
        *(f"-rpath-link={folder}" for folder in [gcc.runtimes, *libraries]),
    ]
    if not prefixes:
        linker.append(f"-rpath={gcc.runtimes}")
    if is_native:
        for number, folder in enumerate(host_header_folders()):
            view = _library_headers(gcc, folder, own / f"include-{number}")
            last.append(f"-idirafter{view}")
        linker.append("--allow-shlib-undefined")  # This machine's libraries need its own glibc.
    hosts = [f"-L{folder}" for folder in host_library_folders()] if is_native else []
    # On the command line, these would make GCC link even if it was asked for something else.
    specs = _specs(link=linker, link_libgcc=hosts, lib=PARTS_OF_LIBC)
    (own / "link.specs").write_text(specs, encoding="utf-8")
    settings = {
        "driver": "gcc",
        "compiler_type": "gcc",
        "programs": {language: str(gcc.program(name)) for language, name in _PROGRAMS.items()},
        "flags": [*gcc.flags, *flags, f"-ffile-prefix-map={tools}=/tools"],
        "defaults": LIKE_GCC_14,
        "link_flags": [f"-specs={own / 'link.specs'}", f"-L{gcc.runtimes}", f"-L{own / 'lib'}"],
        "last_flags": [*last, *(f"-L{folder}" for folder in libraries)],
        "sysroot_libraries": str(gcc.sysroot / "usr/lib64"),
    }
    languages = {
        language: (name, f"{platform.triple}-{name}", *_OTHER_NAMES.get(language, ()))
        for language, name in _PROGRAMS.items()
    }
    programs = {name: name for name in _BINUTILS}
    programs |= {each: f"gcc-{name}" for name in _WITH_LTO_PLUGIN for each in (name, f"gcc-{name}")}
    scripts = {
        prefix + name: alias(gcc.program(program))
        for name, program in programs.items()
        for prefix in ("", f"{platform.triple}-")
    }
    variables = {"FC": str(work / "bin/gfortran"), "F77": str(work / "bin/gfortran")}
    if is_native:
        variables |= {
            # For what the build compiles, and then runs.
            "LD_LIBRARY_PATH": ":".join(map(str, [gcc.runtimes, *libraries[:2]])),
            "CMAKE_INCLUDE_PATH": str(gcc.sysroot / "usr/include"),
            "CMAKE_LIBRARY_PATH": str(gcc.sysroot / "usr/lib64"),
        }
    cmake = {"CMAKE_BUILD_RPATH_USE_ORIGIN": "ON"}
    return Tools(
        settings, languages, UNIX_PYTHON_FLAGS, scripts, variables, cmake, [runtimes], sysroot
    )


def _through_link(gcc: Gcc, folder: Path, link: Path) -> Gcc:
    """Returns the same toolchain as it is reached through a link to the folder that holds it."""
    if not link.exists():
        link.symlink_to(folder)
    root, sysroot, runtimes = (
        link / path.relative_to(folder) for path in (gcc.root, gcc.sysroot, gcc.runtimes)
    )
    return Gcc(root, gcc.triple, sysroot, runtimes)


def host_header_folders() -> list[Path]:
    names = ["local/include", f"include/{PLATFORMS[host_name()].multiarch}", "include"]
    return [Path("/usr", name) for name in names]


def host_library_folders() -> list[Path]:
    host = PLATFORMS[host_name()]
    names = ["local/lib", "local/lib64", f"lib/{host.multiarch}", "lib64", "lib"]
    return [Path("/usr", name) for name in names]


def _library_headers(gcc: Gcc, folder: Path, view: Path) -> Path:
    """Fills `view` with links to the headers of this machine's libraries, but not of its glibc."""
    view.mkdir(exist_ok=True)
    for entry in folder.glob("*"):
        is_glibc = (gcc.sysroot / "usr/include" / entry.name).exists()
        link = view / entry.name
        if not is_glibc and not _NOT_A_LIBRARY.fullmatch(entry.name) and not link.is_symlink():
            link.symlink_to(entry)
    return view


def _specs(**additions: Iterable[str]) -> str:
    """Returns a specs file that appends words to some of GCC's own specs."""
    escaped = {
        name: " ".join(re.sub(r"[^\w/=.-]", r"\\\g<0>", word) for word in words)
        for name, words in additions.items()
    }
    return "".join(f"*{name}:\n+ {text}\n\n" for name, text in escaped.items() if text)
