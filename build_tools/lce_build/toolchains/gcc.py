"""The manylinux toolchains: a pinned GCC and GNU binutils, with the sysroot of an old glibc.

manylinux allows only an ancient libstdc++, which its images patch up with code that is Red Hat's
own. A static one would give each binary its own locales and exception state. So C++ is linked to
one shared libstdc++ under a name of ours, which a wheel bundles.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from lce_build.config.tool_lock import Lock
from lce_build.platforms.table import Platform
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint
from lce_build.system.process import capture
from lce_build.toolchains.provision import provision

CXX_RUNTIME = "libstdc++-lce.so"
CXX_VERSION = "LCE_15"
"""The version of its symbols, which keeps it apart from the system's even if that is global.

It must fit where a library names CXXABI_1.3, and change with GCC's major version.
"""
# manylinux has GCC 14 or older. Since 15, `= {0}` clears only a union's first member, and C is C23.
LIKE_GCC_14 = {
    "c": ["-fzero-init-padding-bits=unions", "-std=gnu17"],
    "c++": ["-fzero-init-padding-bits=unions"],
}
# These have been part of libc itself since glibc 2.34, so many projects do not name them.
PARTS_OF_LIBC = [
    "--push-state",
    "--as-needed",
    "-lpthread",
    "-ldl",
    "-lrt",
    "-lutil",
    "--pop-state",
]
_OTHER_RUNTIMES = ("libatomic.so.1", "libgfortran.so.5", "libgomp.so.1", "libquadmath.so.0")
_LINKER_SCRIPTS = {
    "libstdc++.so": f"INPUT(AS_NEEDED({CXX_RUNTIME}))\n",
    # An old system's libgcc_s has the unwinder, which must be shared, but not all the arithmetic.
    "libgcc_s.so": "GROUP(-lgcc libgcc_s.so.1)\n",
}
# conda's libstdc++ would look for time zones in its own prefix.
_TIME_ZONES = (
    'namespace __gnu_cxx { auto zoneinfo_dir_override() { return "/usr/share/zoneinfo"; } }'
)
_LAYOUT = 2
"""Raise this with any change to what the folder of runtimes holds."""


@dataclass(frozen=True)
class Gcc:
    """An installed toolchain for one target."""

    root: Path
    triple: str
    sysroot: Path
    runtimes: Path
    """The folder of the shared runtimes, and of what leads GCC to them."""

    def program(self, name: str) -> Path:
        return self.root / "bin" / f"{self.triple}-{name}"

    @property
    def flags(self) -> list[str]:
        """Returns the options that every compile and link needs."""
        return [f"--sysroot={self.sysroot}", f"-B{self.runtimes}/"]

    def run(self, name: str, *arguments: str | Path) -> str:
        """Runs one of its programs, untouched by the user's variables, and returns the output."""
        outcome = capture([self.program(name), *arguments], env={"PATH": os.defpath})
        if not outcome.succeeded:
            raise BuildError(f"the pinned {self.program(name)} {outcome.ending}:{outcome.tail}")
        return outcome.stdout

    def library(self, name: str) -> Path:
        """Returns the path of one of GCC's own libraries, which may not exist."""
        return self.root / self.run("gcc", f"-print-file-name={name}").strip()


def gcc_for(lock: Lock, platform: Platform, glibc: tuple[int, int]) -> Gcc:
    """Installs a target's GCC, with the newest pinned sysroot that is no newer than `glibc`."""
    installed = provision(lock.tool(f"gcc-{platform.name}"))
    names = (re.fullmatch(rf"glibc-2_(\d+)-{platform.name}", tool.name) for tool in lock.tools)
    pinned = {(2, int(name[1])): name[0] for name in names if name}
    sysroot = installed.root / platform.gcc_triple / "sysroot"
    if newer := [version for version in pinned if platform.oldest < version <= glibc]:
        sysroot = provision(lock.tool(pinned[max(newer)])).entry
    runtimes = cache_folder("tools") / f"gcc-runtimes-{fingerprint(installed.root.name, _LAYOUT)}"
    gcc = Gcc(installed.root, platform.gcc_triple, sysroot, runtimes)
    fill_once(runtimes, lambda _: _make_runtimes(gcc))
    return gcc


def _make_runtimes(gcc: Gcc) -> None:
    folder = gcc.runtimes
    # These are GCC's built-in ones. conda's would put its prefix in every binary's RPATH.
    (folder / "specs").write_text(gcc.run("gcc", "-dumpspecs"))
    for name, script in _LINKER_SCRIPTS.items():
        (folder / name).write_text(script)
    for soname in _OTHER_RUNTIMES:
        link_name = soname.rpartition(".")[0]
        if (library := gcc.library(link_name)).exists():
            gcc.run("strip", "--strip-unneeded", "-o", folder / soname, library)
            (folder / link_name).symlink_to(soname)
    _link_cxx_runtime(gcc)


def _link_cxx_runtime(gcc: Gcc) -> None:
    files = [gcc.runtimes / name for name in ("cxx.a", "unique", "versions", "zones.cc")]
    archive, unique, versions, zones = files
    zones.write_text(_TIME_ZONES)
    static = gcc.library("libstdc++.a")
    # The loader merges "unique" symbols with the system's, whatever their versions. That would
    # give two of a locale's facets the same index.
    symbols = re.findall(r"(?m)^(\S+) u ", gcc.run("nm", "--portability", "--quiet", static))
    unique.write_text("".join(f"{symbol}\n" for symbol in symbols))
    gcc.run("objcopy", "--strip-debug", f"--weaken-symbols={unique}", static, archive)
    versions.write_text(f"{CXX_VERSION} {{ global: *; }};\n")
    options = [f"-B{gcc.runtimes}/", "-shared", "-shared-libgcc", "-pthread", "-s", "-fPIC"]
    options += ["-Xlinker", f"--version-script={versions}", f"-Wl,-soname,{CXX_RUNTIME},-z,defs"]
    inputs = [zones, "-Wl,--whole-archive", archive, "-Wl,--no-whole-archive", "-lm", "-ldl"]
    gcc.run("gcc", *options, *map(str, inputs), "-o", gcc.runtimes / CXX_RUNTIME)
    for file in files:
        file.unlink()
