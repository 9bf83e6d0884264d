"""The licences and SBOM entries of what GCC links, and of the runtimes that go with the result."""

from collections.abc import Collection
from pathlib import Path

from lce_build.config.plan import Component
from lce_build.platforms.table import Platform
from lce_build.toolchains.gcc import Gcc

_TEXTS = Path(__file__).with_name("licenses")
_LICENSE = "GPL-3.0-or-later WITH GCC-exception-3.1"
_QUADMATH = "libquadmath"


def gcc_notices(runtimes: Collection[str]) -> dict[str, Path]:
    """Returns the licence files by name. `runtimes` are the names of the libraries' files."""
    names = ["gcc", *({_QUADMATH} & {*map(_library, runtimes)})]
    return {f"{name}.txt": _TEXTS / f"{name}.txt" for name in names}


def gcc_components(gcc: Gcc, target: Platform, runtimes: Collection[str]) -> list[Component]:
    version, glibc = gcc.run("gcc", "-dumpversion").strip(), "{}.{}".format(*target.oldest)
    parts = [
        Component(
            name,
            "LGPL-2.1-or-later" if name == _QUADMATH else _LICENSE,
            f"pkg:generic/gcc@{{version}}#{name.replace('++', '%2B%2B-v3')}",
            version,
            None,
            (target.name,),
        )
        for name in sorted({"libgcc", *map(_library, runtimes)})
    ]
    linked = "Only the start-up code and libc_nonshared.a, which may be linked without restriction."
    purl = "pkg:generic/glibc@{version}"
    return [*parts, Component("glibc", "LGPL-2.1-or-later", purl, glibc, linked, (target.name,))]


def _library(file: str) -> str:
    """Returns libgomp for libgomp.so.1, or for libgomp-1a2b3c4d.so.1."""
    return file.partition(".")[0].partition("-")[0]
