"""Builds CPython for musl from pinned sources, once, with the pinned zig.

It serves only to run wheels, so it is built for a short wait and not for speed.
"""

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from lce_build.config.tool_lock import Lock, Tool
from lce_build.platforms.host import host_name
from lce_build.platforms.pythons import Python
from lce_build.platforms.table import PLATFORMS, Platform
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.console import Progress, step
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint
from lce_build.system.process import capture
from lce_build.system.scratch import scratch_folder
from lce_build.toolchains.provision import Installed, provision
from lce_build.toolchains.zig import cache_variables

MISSING_MODULES = ("_curses", "_dbm", "_gdbm", "_tkinter", "_uuid", "nis", "readline", "test")
"""The standard modules that it lacks. `uuid` works without its own."""

_RECIPE_VERSION = 1
_GLIBC_NAMES = Path(__file__).with_name("glibc_names.c")
_BZIP2 = ("blocksort", "bzlib", "compress", "crctable", "decompress", "huffman", "randtable")
_LIBRARIES = ("crypto", "ffi_pic", "lzma", "sqlite3", "ssl", "z")
_WITH_A_LIBRARY = ("_bz2", "_lzma", "_sqlite3", "_ssl", "zlib")
# Modules/Setup.stdlib lists every other module.
_CTYPES = (
    "_ctypes _ctypes/_ctypes.c _ctypes/callbacks.c _ctypes/callproc.c _ctypes/cfield.c "
    "_ctypes/stgdict.c -DHAVE_FFI_PREP_CIF_VAR -DHAVE_FFI_PREP_CLOSURE_LOC "
    "-DHAVE_FFI_CLOSURE_ALLOC -lffi_pic"
)
_CONFIGURE = (
    "--disable-test-modules",
    "--without-ensurepip",
    "--without-readline",
    "--with-pkg-config=no",
    "--enable-ipv6",
    "OPT=-DNDEBUG -fwrapv -O0 -g0 -w",
    # What it would learn by running a program.
    "ac_cv_aligned_required=no",
    "ac_cv_broken_sem_getvalue=no",
    "ac_cv_pthread_system_supported=yes",
    "ac_cv_working_tzset=yes",
    "ac_cv_buggy_getaddrinfo=no",
    "ac_cv_file__dev_ptmx=yes",
    "ac_cv_file__dev_ptc=no",
)


def parts_of(lock: Lock, python: Python, platform: Platform) -> Tool | None:
    """Returns the pinned sources and libraries of a Python, if this machine can build it."""
    name = f"{python.abi}-musl-parts-{platform.code}"
    parts = next((tool for tool in lock.tools if tool.name == name and platform.is_musl), None)
    return parts if parts and host_name() in lock.tool("make").hosts else None


def loader_in(root: Path, platform: Platform) -> Path:
    return root / f"lib/ld-musl-{platform.cpu}.so.1"


def install(lock: Lock, parts: Tool, python: Python, platform: Platform) -> Installed:
    """Builds the Python unless the cache has it."""
    tools = cache_folder("tools")  # The program names its loader by an absolute path.
    hashes = [package.sha256 for package in parts.packages_for(platform.code)]
    key = fingerprint(_RECIPE_VERSION, str(tools), *hashes)
    root = tools / f"{python.abi}-{platform.name}-{key}"
    entry = root / f"bin/python{python.name}"

    def build(_: Path) -> None:
        with scratch_folder() as work:
            job = _Build(python, platform, root, work)
            job.link_tools(lock, parts)
            title = f"Building Python {python.name} for {platform.name} (once; a few minutes)"
            with step(title) as progress:
                job.run(progress)

    fill_once(root, build, proof=entry)
    return Installed(root, entry)


@dataclass(frozen=True)
class _Build:
    python: Python
    platform: Platform
    root: Path
    work: Path

    def link_tools(self, lock: Lock, parts: Tool) -> None:
        """Gives each tool a path within `work`, since make splits a path at its spaces."""
        zig = provision(lock.tool("zig"))
        (self.work / "parts").symlink_to(provision(parts).root)
        (folder := self.work / "bin").mkdir()
        for name, tool in {"make": "make", "build-python": self.python.abi}.items():
            (folder / name).symlink_to(provision(lock.tool(tool)).entry)
        caches = {**cache_variables(zig), "ZIG_LOCAL_CACHE_DIR": str(self.work / "zig")}
        start = ["env", *map("=".join, caches.items()), str(zig.entry)]
        loader = f"--dynamic-linker={loader_in(self.root, self.platform)}"
        compiler = ["cc", "-target", self.platform.triple, "-dynamic", "-fPIC", "-fno-sanitize=all"]
        for name, words in {"cc": [*compiler, "-Xlinker", loader], "ar": ["ar"]}.items():
            script = f'#!/bin/sh\nexec {shlex.join([*start, *words])} "$@"\n'
            (folder / name).write_bytes(os.fsencode(script))
            (folder / name).chmod(0o755)

    def run(self, progress: Progress) -> None:
        progress.detail = "preparing libraries"
        self._prepare_libraries()
        progress.detail = "configuring"
        self._configure()
        progress.detail = "compiling"
        # Not the default goal, whose setup.py would search this machine for libraries.
        self._run("make", f"-j{os.cpu_count() or 1}", "python", "oldsharedmods")
        self._install()

    def _source_of(self, name: str) -> Path:
        return next(self.work.glob(f"parts/src/{name}-*"))

    def _prepare_libraries(self) -> None:
        """Fits Debian's static libraries to musl, which is quicker than compiling them."""
        debian = self.work / "parts/usr/lib" / PLATFORMS[self.platform.code].multiarch
        (self.work / "lib").mkdir()
        self._run("cc", "-O2", "-fvisibility=hidden", "-c", _GLIBC_NAMES, "-o", "glibc_names.o")
        for name in _LIBRARIES:
            shutil.copy(debian / f"lib{name}.a", self.work / "lib")
            self._run("ar", "rs", f"lib/lib{name}.a", "glibc_names.o")
        # Debian's build of this one cannot be part of a shared library.
        for name in _BZIP2:
            self._run("cc", "-O0", "-c", self._source_of("bzip2") / f"{name}.c", "-o", f"{name}.o")
        self._run("ar", "rcs", "lib/libbz2.a", *(f"{name}.o" for name in _BZIP2))
        shutil.copy(self._source_of("bzip2") / "bzlib.h", self.work)
        # A musllinux wheel may expect this one of the system.
        (self.root / "lib").mkdir()
        whole = ["-Wl,--whole-archive", "lib/libz.a", "-Wl,--no-whole-archive"]
        options = ["-shared", "-O2", "-s", "-Wl,-Bsymbolic,-soname,libz.so.1", *whole]
        self._run("cc", *options, "-o", self.root / "lib/libz.so.1")
        shutil.copy(self.root / "lib/libz.so.1", self.work / "lib/libz.so")

    def _configure(self) -> None:
        headers, cpu = self.work / "parts/usr/include", self.platform.cpu
        self._run(
            self._source_of("Python") / "configure",
            # Unlike names make it a cross build, and the first one's C library names the modules.
            f"--build={PLATFORMS[host_name()].cpu}-pc-linux-musl",
            f"--host={cpu}-unknown-linux-musl",
            "--with-build-python=build-python",
            "CC=cc",
            "AR=ar",
            "READELF=true",
            f"CPPFLAGS=-I. -I{headers} -I{headers / PLATFORMS[self.platform.code].multiarch}",
            f"LDFLAGS=-L{self.work / 'lib'} -Wl,-Bsymbolic -O2 -s",
            f"--with-openssl={headers.parent}",
            *_CONFIGURE,
        )
        modules = (self.work / "Modules/Setup.stdlib").read_text()
        (self.work / "Modules/Setup.local").write_text(f"{modules}\n{_CTYPES}\n")
        if lost := [name for name in _WITH_A_LIBRARY if f"\n{name} " not in modules]:
            raise BuildError(f"Python's configure found no library for {', '.join(lost)}.")
        self._run("make", "Makefile")

    def _install(self) -> None:
        library = self.root / f"lib/python{self.python.name}"
        unneeded = shutil.ignore_patterns("test", "idlelib", "__pycache__")
        shutil.copytree(self._source_of("Python") / "Lib", library, ignore=unneeded)
        self._run("build-python", "-m", "compileall", "-q", "-x", "lib2to3", library)
        built = self.work / (self.work / "pybuilddir.txt").read_text().strip()
        shutil.copytree(built, library / "lib-dynload")
        musl = self.work / "parts/usr/lib" / self.platform.multiarch / "libc.so"
        shutil.copy(musl, loader_in(self.root, self.platform))
        for name in ("bin", "etc"):
            (self.root / name).mkdir()
        # Or the loader would search this machine's folders.
        search = self.root / f"etc/ld-musl-{self.platform.cpu}.path"
        search.write_bytes(os.fsencode(self.root / "lib"))
        shutil.copy(self.work / "python", self.root / f"bin/python{self.python.name}")

    def _run(self, *command: str | Path) -> None:
        variables = {"PATH": f"{self.work / 'bin'}:{os.defpath}", "LC_ALL": "C.UTF-8"}
        outcome = capture(command, cwd=self.work, env=variables, tied=True)
        if not outcome.succeeded:
            raise BuildError(
                f"cannot build Python {self.python.name} for {self.platform.name}: "
                f"{Path(command[0]).name} {outcome.ending}{outcome.tail}"
            )
