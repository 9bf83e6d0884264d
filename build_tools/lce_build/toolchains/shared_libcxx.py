"""Compiles the libc++ that the binaries of one wheel share. As a program: `shared_libcxx FILE`.

Zig's own build cannot serve. It hides every symbol, and on Windows has MinGW's `long double`.
"""

import os
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lce_build.system.cache import cache_entry, fill_once
from lce_build.system.errors import exit_code_of
from lce_build.system.files import fingerprint
from lce_build.toolchains.sysroot import Sysroot, run_tool

_REVISION = 1  # Raise it for a change to the result that the flags do not show.
_BUILD_FLAGS = (
    *("-std=c++23", "-O2", "-DNDEBUG", "-fPIC", "-w", "-ffunction-sections", "-fdata-sections"),
    *("-D_LIBCPP_BUILDING_LIBRARY", "-D_LIBCXXABI_BUILDING_LIBRARY", "-DLIBCXX_BUILDING_LIBCXXABI"),
    "-DLIBC_NAMESPACE=__llvm_libc_common_utils",
)
_SOURCES = ("libcxx/src/*.cpp", "libcxx/src/filesystem/*.cpp", "libcxx/src/ryu/*.cpp")
_SOURCES_OF_ABI = "libcxxabi/src/*.cpp"
# Each of these is another way to provide what the rest has.
_LEFT_OUT = ("cxa_noexception", "stdlib_new_delete", "int128_builtins")
# A compile takes about 400 MB, and the governor counts all of them as the one link that waits.
_MOST_AT_ONCE = 4


def header_flags(sysroot: Sysroot) -> list[str]:
    """Returns the flags with which Clang finds and configures the headers of C and C++."""
    options, system = sysroot.options, sysroot.platform.system
    macros = [word for word in options.for_cxx if word.startswith("-D")]
    if system != "windows":  # There, the DLL exports everything and the linker imports it.
        macros = [word for word in macros if "DISABLE_VISIBILITY" not in word]
    if system == "linux":
        # As with GCC, types are equal if their names are, even under -fvisibility=hidden.
        macros.append("-D_LIBCPP_TYPEINFO_COMPARISON_IMPLEMENTATION=2")
    if system == "macos":
        macros = [re.sub(r"(VENDOR_AVAILABILITY_ANNOTATIONS)=0", r"\1=1", word) for word in macros]
    kinds = {"-stdlib++-isystem": options.for_cxx, "-idirafter": options.for_c}
    folders = [(kind, word) for kind, words in kinds.items() for word in words if word[0] != "-"]
    return [*macros, *(word for pair in folders for word in pair)]


@dataclass(frozen=True)
class SharedLibcxx:
    """libc++ with libc++abi for Linux or Windows, both as a shared library and as an archive."""

    sysroot: Sysroot

    @cached_property
    def folder(self) -> Path:
        """Returns where it is once `build` has run."""
        return cache_entry("tools", f"libcxx-{self.sysroot.triple}-{self._digest}")

    def build(self) -> None:
        fill_once(self.folder, self._fill)

    @property
    def _is_for_windows(self) -> bool:
        return self.sysroot.platform.system == "windows"

    @cached_property
    def _flags(self) -> list[str]:
        own = ["-fvisibility=hidden", "-fvisibility-inlines-hidden"]
        if self._is_for_windows:
            own = ["-mlong-double-64", "-D__USE_MINGW_ANSI_STDIO=0"]
        return [*self.sysroot.options.common, *header_flags(self.sysroot), *_BUILD_FLAGS, *own]

    @cached_property
    def _digest(self) -> str:
        zig = self.sysroot.zig.root
        return fingerprint(
            zig.name, _REVISION, *(flag.replace(str(zig), "") for flag in self._flags)
        )

    def _fill(self, folder: Path) -> None:
        sysroot, sources = self.sysroot, self.sysroot.zig.entry.parent / "lib"
        clang = [str(sysroot.zig.entry), "clang"]
        patterns = [*_SOURCES, _SOURCES_OF_ABI]
        patterns += ["libcxx/src/support/win32/*.cpp"] if self._is_for_windows else []
        files = [path for pattern in patterns for path in sorted(sources.glob(pattern))]
        paths = [f"-I{sources}/libcxx/{name}" for name in ("src", "libc")]
        paths.append(f"-ffile-prefix-map={sources}=.")

        def compile_file(source: Path) -> Path:
            output = folder / f"{source.stem}.o"
            run_tool(*clang, *self._flags, *paths, "-c", source, "-o", output)
            return output

        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE)) as pool:
            wanted = (path for path in files if path.stem not in _LEFT_OUT)
            objects = list(pool.map(compile_file, wanted))
        run_tool(sysroot.llvm / "llvm-ar", "qcs", folder / "libc++.a", *objects)
        for path in objects:
            path.unlink()
        self._link(folder)

    def _link(self, folder: Path) -> None:
        sysroot, archive = self.sysroot, folder / "libc++.a"
        # Another wheel may bring another build, and a process holds one library of each name.
        name = f"libc++-lce-{self._digest}.{'dll' if self._is_for_windows else 'so'}"
        options = ["--gc-sections", "--whole-archive", str(archive), "--no-whole-archive"]
        if self._is_for_windows:
            options += ["--no-insert-timestamp", str(self._write_exports(folder, name))]
        else:
            options += [f"-soname={name}", "--no-undefined"]
            (folder / "libc++.so").write_text(f"INPUT(AS_NEEDED({name}))\n")
        run_tool(
            *(str(sysroot.zig.entry), "clang", *sysroot.options.common, *sysroot.link_options),
            *(f"--ld-path={sysroot.linker}", "-shared", "-s", "-o", str(folder / name)),
            *(word for option in options for word in ("-Xlinker", option)),
        )

    def _write_exports(self, folder: Path, name: str) -> Path:
        """Writes the DLL's .def file and import library. LLD's own would lack `operator new`."""
        llvm, definition = self.sysroot.llvm, folder / "libc++.def"
        symbols = run_tool(llvm / "llvm-nm", "-gU", folder / "libc++.a")
        kinds = {symbol: kind for kind, symbol in re.findall(r"(?m) (\w) (\w+)$", symbols)}
        lines = [symbol if kind in "TW" else f"{symbol} DATA" for symbol, kind in kinds.items()]
        definition.write_text("\n".join([f'LIBRARY "{name}"', "EXPORTS", *lines]))
        library = folder / "libc++.dll.a"
        run_tool(llvm / "llvm-dlltool", "-m", "i386:x86-64", "-d", definition, "-l", library)
        return definition


if __name__ == "__main__":
    sys.exit(exit_code_of(pickle.loads(Path(sys.argv[1]).read_bytes()).build))
