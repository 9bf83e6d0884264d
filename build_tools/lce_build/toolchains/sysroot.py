"""Lays out zig's runtimes as a usual sysroot, so that plain Clang and LLD can link with them.

`zig cc` would read each link line itself, and it refuses or ignores many of a linker's options.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lce_build.config.tool_lock import Lock
from lce_build.platforms.table import Platform
from lce_build.platforms.windows_dlls import SYSTEM_DLLS
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.console import step
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint
from lce_build.system.process import Command, capture
from lce_build.toolchains.provision import Installed, provision
from lce_build.toolchains.zig import (
    ClangOptions,
    cache_variables,
    clang_options,
    link_flags,
    zig_cache,
)

_EMPTY_ARCHIVE = b"!<arch>\n"
# What compilers and projects ask for by name, although another library here holds the code.
_EMPTY_LIBRARIES = {
    "linux": "gcc_s gcc_eh atomic stdc++fs m pthread dl rt util resolv",
    "windows": "gcc_s gcc_eh atomic stdc++fs m pthread moldname ssp ssp_nonshared uuid",
}
# As GCC's does, this runs a library's destructors when it is unloaded.
_ELF_START = """\
__attribute__((visibility("hidden"))) void *__dso_handle = &__dso_handle;
__attribute__((weak)) void __cxa_finalize(void *);
__attribute__((destructor)) static void end(void) {
  if (__cxa_finalize) __cxa_finalize(__dso_handle);
}
"""
# MinGW has its own code for these, mostly since its `long double` is not the UCRT's.
_FROM_THE_UCRT = {
    "math": "lgamma lgammaf nexttoward nexttowardf",
    "convert": "strtold wcstold _strtold_l _wcstold_l",
}
_WINDOWS_ALIASES = {
    "hypotf": "_hypotf",
    "__mingw_strtold": "strtod",
    "__mingw_wcstold": "wcstod",
}
# Otherwise a macro such as _GNU_SOURCE would replace the UCRT's printf, scanf and strtod.
_MINGW_HEADER = """\
#undef __USE_MINGW_ANSI_STDIO
#define __USE_MINGW_ANSI_STDIO 0
#include_next <_mingw.h>
"""


def run_tool(*command: str | Path) -> str:
    """Runs a program of the toolchain, and returns its output."""
    outcome = capture(command)
    if not outcome.succeeded:
        raise BuildError(f"{Path(command[0]).name} could not prepare a runtime:{outcome.tail}")
    return outcome.stdout


@dataclass(frozen=True)
class Sysroot:
    """The C library and the compiler's own runtime for one target, made on first use."""

    lock: Lock
    platform: Platform
    triple: str
    """Zig's name for the target."""

    @cached_property
    def zig(self) -> Installed:
        return provision(self.lock.tool("zig"))

    @cached_property
    def llvm(self) -> Path:
        """Returns the folder of LLD and LLVM's binutils."""
        return provision(self.lock.tool("llvm")).entry

    @cached_property
    def options(self) -> ClangOptions:
        return clang_options(self.zig, self.triple)

    @property
    def linker(self) -> Path:
        return self.llvm / ("ld64.lld" if self.platform.system == "macos" else "ld.lld")

    @cached_property
    def root(self) -> Path:
        tools = [
            self.zig.root.name,
            self.llvm.parent.name,
            Path(__file__).read_text(),
            *SYSTEM_DLLS,
        ]
        if self.platform.system == "macos":
            tools.append(self._apple_libcxx.parent.name)
        name = f"sysroot-{self.triple}-{fingerprint(*tools)}"
        return fill_once(cache_folder("tools") / name, self._fill)

    @property
    def link_options(self) -> list[str]:
        """Returns what Clang must be told to link for the target."""
        found = [f"--sysroot={self.root}", f"-resource-dir={self.root}"]
        return [*found, "-fuse-ld=lld", "-stdlib=libc++"]

    @cached_property
    def _apple_libcxx(self) -> Path:
        return provision(self.lock.tool("libcxx-macos"), "macos-arm64").entry

    def _fill(self, root: Path) -> None:
        system, folder = self.platform.system, root / "lib"
        folder.mkdir()
        fill = {"linux": self._for_linux, "windows": self._for_windows, "macos": self._for_macos}
        with step(f"Preparing the C runtime for {self.platform.name}"):
            fill[system](folder)
        for name in _EMPTY_LIBRARIES.get(system, "").split():
            (folder / f"lib{name}.a").write_bytes(_EMPTY_ARCHIVE)

    def _for_linux(self, folder: Path) -> None:
        files = self._linked_by_zig("-dynamic", "-lunwind")
        shared = [name for name in files if ".so" in name]
        for name in shared:  # The linker would prefer a libm.so to the empty libm.a.
            shutil.copy(files[name], folder / f"stub-{name}")
        members = [f"AS_NEEDED(stub-{name})" for name in shared]
        if nonshared := files.get("libc_nonshared.a"):
            members.append(Path(shutil.copy(nonshared, folder)).name)
        (folder / "libc.so").write_text(f"GROUP({' '.join(members)})\n")
        of_libc = self._symbols("--dynamic", *(files[name] for name in shared))
        builtins = [files["libcompiler_rt.a"], files["libunwind.a"]]
        self._archive(folder / "libgcc.a", builtins, hidden=of_libc)
        for name in ("crt1.o", "Scrt1.o"):
            shutil.copy(files["crt1.o"], folder / name)
        self._compile(_ELF_START, folder, "crtbegin.o", "crtbeginS.o")
        self._compile("", folder, "crti.o", "crtn.o", "crtend.o", "crtendS.o")

    def _for_windows(self, folder: Path) -> None:
        """Gives each function that the UCRT has to the UCRT, and `long double` to `double`."""
        mingw = self.zig.entry.parent / "lib/libc/mingw"
        definitions = [*mingw.glob("lib-common/*.def*"), *mingw.glob("lib64/*.def*")]
        dlls = {*SYSTEM_DLLS, "synchronization", "winspool"} - {"msvcrt", "ucrtbase"}
        dlls &= {path.name.partition(".")[0] for path in definitions}
        files = self._linked_by_zig()
        files |= self._linked_by_zig("-shared", "-lunwind", *(f"-l{name}" for name in sorted(dlls)))
        for name in dlls:
            shutil.copy(files[f"{name}.lib"], folder / f"lib{name}.a")
            for spelling in {name.capitalize(), name.upper()} - dlls:  # For #pragma comment(lib).
                (folder / f"lib{spelling}.a").symlink_to(f"lib{name}.a")
        ucrt = [self._import_library(folder, *entry) for entry in _FROM_THE_UCRT.items()]
        ucrt += [path for name, path in files.items() if name.startswith("api-ms-win-crt-")]
        self._archive(folder / "libmsvcrt.a", ucrt)
        static = {
            "libmingw32.a": [files["libmingw32.lib"]],
            "libmingwex.a": [files["zigc.lib"]],
            "libgcc.a": [files["compiler_rt.lib"], files["unwind.lib"]],
        }
        of_ucrt = self._symbols(*ucrt)
        known = of_ucrt | self._symbols(*(path for paths in static.values() for path in paths))
        aliases = {f"{name}l": name for name in known if {f"{name}f", f"{name}l"} <= known}
        aliases |= _WINDOWS_ALIASES
        for name, paths in static.items():
            self._archive(folder / name, paths, hidden=of_ucrt | aliases.keys())
        for name in ("crt2", "dllcrt2"):
            shutil.copy(files[f"{name}.obj"], folder / f"{name}.o")
        pragmas = (
            f'#pragma comment(linker, "/alternatename:{alias}={name}")\n'
            for alias, name in sorted({**aliases, "__image_base__": "__ImageBase"}.items())
        )
        self._compile("".join(pragmas), folder, "crtbegin.o")
        self._compile("", folder, "crtend.o")
        (folder.parent / "include").mkdir()
        (folder.parent / "include/_mingw.h").write_text(_MINGW_HEADER)

    def _for_macos(self, folder: Path) -> None:
        stubs = (self.zig.entry.parent / "lib/libc/darwin/libSystem.tbd").read_text()
        stubs = stubs.replace("arm64e.x1-", "arm64-")  # LLD does not know that CPU.
        for name in ("System", "c", "m", "dl", "pthread"):
            (folder / f"lib{name}.tbd").write_text(stubs)
        (folder / "darwin").mkdir()
        builtins = [self._linked_by_zig()["libcompiler_rt.a"]]
        of_system = set(re.findall(r"\b_\w+", stubs))
        self._archive(folder / "darwin/libclang_rt.osx.a", builtins, hidden=of_system)
        # libc++'s headers keep a program from the symbols that its oldest macOS lacks.
        library = self._apple_libcxx / "libc++.1.0.dylib"
        stub = folder / "libc++.tbd"
        run_tool(self.llvm / "llvm-readtapi", "-stubify", "--filetype=tbd-v4", library, "-o", stub)
        text = stub.read_text().replace("@rpath/", "/usr/lib/")
        stub.write_text(text.replace("arm64-macos", f"{self.platform.machine}-macos"))

    def _linked_by_zig(self, *options: str) -> dict[str, Path]:
        """Has zig link an empty C program, and returns the files that it built for that."""
        cache = zig_cache(self.zig)
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "empty.c").write_text("int main(void) {}\n")
            variables = {"ZIG_LOCAL_CACHE_DIR": scratch, "ZIG_VERBOSE_LINK": "1"}
            command: Command = [self.zig.entry, "cc", "-target", self.triple, *link_flags()]
            outcome = capture(
                [*command, *options, "-v", "empty.c"],
                cwd=Path(scratch),
                env={**os.environ, **cache_variables(self.zig), **variables},
            )
        if not outcome.succeeded:
            raise BuildError(f"zig cannot link for {self.triple}:{outcome.tail}")
        paths = (cache / name for name in re.findall(r"\bo/[0-9a-f]{32}/\S+", outcome.stderr))
        return {path.name: path for path in paths if path.is_file()}

    def _symbols(self, *arguments: str | Path) -> set[str]:
        listing = run_tool(self.llvm / "llvm-nm", "-gUj", *arguments)
        return set(re.findall(r"(?m)^(\w+)(?:@.*)?$", listing))

    def _archive(self, output: Path, archives: Sequence[Path], hidden: Iterable[str] = ()) -> None:
        """Joins archives, and renames their `hidden` symbols so that those replace nothing.

        Zig's runtime has its own exp, memcpy and more, which a linker would prefer to the system's.
        """
        run_tool(self.llvm / "llvm-ar", "qcsL", output, *archives)
        if names := sorted(self._symbols(output).intersection(hidden)):
            options = (f"--redefine-sym={name}=__zig_{name}" for name in names)
            run_tool(self.llvm / "llvm-objcopy", *options, output)

    def _import_library(self, folder: Path, part: str, names: str) -> Path:
        definition, library = folder / f"ucrt-{part}.def", folder / f"ucrt-{part}.lib"
        lines = [f"LIBRARY api-ms-win-crt-{part}-l1-1-0.dll", "EXPORTS", *names.split()]
        definition.write_text("\n".join(lines))
        run_tool(self.llvm / "llvm-dlltool", "-m", "i386:x86-64", "-d", definition, "-l", library)
        return library

    def _compile(self, code: str, folder: Path, *names: str) -> None:
        (source := folder / "start.c").write_text(code)
        flags = [*self.options.common, "-O2", "-fPIC", "-fms-extensions", "-c"]
        for name in names:
            run_tool(self.zig.entry, "clang", *flags, source, "-o", folder / name)
        source.unlink()
