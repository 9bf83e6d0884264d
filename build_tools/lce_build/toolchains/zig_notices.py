"""The licences and SBOM entries of the runtimes that zig's Clang links."""

from pathlib import Path

from lce_build.config.plan import Component, VersionFile
from lce_build.platforms.table import Platform

_TEXTS = Path(__file__).with_name("licenses")
_LLVM = VersionFile(
    tool="zig",
    file="ziglang/lib/libcxx/include/__config",
    regex=r"define _LIBCPP_VERSION (\d+)(\d\d)(\d\d)$",
)
_MUSL = VersionFile(
    tool="zig", file="ziglang/lib/libc/musl/src/internal/version.h", regex=r'VERSION "([\d.]+)"'
)
_MINGW = VersionFile(
    tool="zig",
    file="ziglang/lib/libc/include/any-windows-any/_mingw_mac.h",
    regex=r"_MAJOR (\d+)\n.*_MINOR (\d+)\n.*_BUGFIX (\d+)",
)


def zig_notices(target: Platform, *, has_cxx: bool) -> dict[str, Path]:
    """Returns the licence files by name. `has_cxx` tells whether zig's own libc++ is linked."""
    names = ["zig", "musl", *(["libcxx", "libcxxabi", "libunwind"] if has_cxx else [])]
    names += ["mingw-w64"] if target.system == "windows" else []
    return {f"{name}.txt": _TEXTS / f"{name}.txt" for name in names}


def zig_components(version: str, target: Platform, *, has_cxx: bool) -> list[Component]:
    rows: list[tuple[str, str, str, str | VersionFile | None, str | None]] = []
    ported = "Zig's compiler-rt and C library routines, some of them ported from musl."
    rows.append(("Zig runtime", "MIT", "pkg:pypi/ziglang@{version}", version, ported))
    for name in ("libc++", "libc++abi", "libunwind") if has_cxx else ():
        purl = f"pkg:github/llvm/llvm-project@llvmorg-{{version}}#{name.replace('+', 'x')}"
        rows.append((name, "Apache-2.0 WITH LLVM-exception", purl, _LLVM, None))
    if target.system == "windows":
        linked = "The start-up code and the wrappers of the C library."
        rows.append(("MinGW-w64", "ZPL-2.1", "pkg:generic/mingw-w64@{version}", _MINGW, linked))
    elif target.is_musl:
        rows.append(("musl", "MIT", "pkg:generic/musl@{version}", _MUSL, "Only the start-up code."))
    elif target.system == "linux":
        linked = (
            "Only the start-up code and libc_nonshared.a, which may be linked without restriction."
        )
        rows.append(("glibc", "LGPL-2.1-or-later", "pkg:generic/glibc", None, linked))
    return [Component(*row, (target.name,)) for row in rows]
