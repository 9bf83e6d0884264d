"""The flags with which a program uses an unpacked library archive, relative to its prefix."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from lce_build.archives.static_runtime import users_runtimes
from lce_build.build.drivers.cmake_pinned import is_static_library
from lce_build.platforms.table import Platform
from lce_build.toolchains.gcc import CXX_RUNTIME
from lce_build.verify.report import Rejected

SHARED, STATIC = "shared", "static"
_SHARED_SUFFIXES = {"linux": ".so", "macos": ".dylib", "windows": ".dll.a"}


def libraries_of(prefix: Path, target: Platform, kind: str) -> list[str]:
    """Returns the files of one kind that a linker takes, without second names for one file."""
    found: dict[Path, str] = {}
    for path in sorted((prefix / "lib").glob("*"), key=lambda path: (len(path.name), path.name)):
        is_shared = path.name.endswith(_SHARED_SUFFIXES[target.system]) and path.name != CXX_RUNTIME
        if is_shared if kind == SHARED else is_static_library(path.name):
            found.setdefault(path.resolve(), f"lib/{path.name}")
    return list(found.values())


def flags_for(prefix: Path, target: Platform, kind: str) -> tuple[list[str], list[str]]:
    """Returns the flags for compiling and for linking, from the .pc files if there are any."""
    own = libraries_of(prefix, target, kind)
    packages = [_read_pc(path, prefix) for path in sorted(prefix.glob("*/pkgconfig/*.pc"))]
    if not packages:
        system = ["-lm", "-lpthread", "-ldl"] if target.system == "linux" else []
        if kind == STATIC:
            system[:0] = users_runtimes((prefix / name).read_bytes() for name in own)
        return ["-Iinclude"], [*own, *own, *system]  # Twice, since one may need an earlier one.

    def field(name: str) -> list[str]:
        keys = [name] if kind == SHARED else [name, f"{name}.private"]
        return [word for pc in packages for key in keys for word in shlex.split(pc.get(key, ""))]

    try:
        compiling, linking = field("cflags"), field("libs")
    except ValueError as error:
        raise Rejected(f"a .pc file is damaged: {error}") from None
    folders = [prefix / word[2:] for word in linking if word.startswith("-L")]
    files = [_files_for(word, folders, prefix, target, kind) for word in linking]
    needed_again = [file for each in files for file in each if file in own]
    return compiling, [*needed_again, *(word for each in files for word in each)]


def _files_for(
    flag: str, folders: Sequence[Path], prefix: Path, target: Platform, kind: str
) -> list[str]:
    """Replaces -lNAME with the file of the wanted kind, where a linker would choose for itself."""
    if not flag.startswith("-l") or (prefix / "lib").resolve() not in map(Path.resolve, folders):
        return [flag]
    shared, static = (f"lib/lib{flag[2:]}{end}" for end in (_SHARED_SUFFIXES[target.system], ".a"))
    wanted, other = (shared, static) if kind == SHARED else (static, shared)
    if (prefix / wanted).exists():
        return [wanted]
    if not (prefix / other).exists():
        return [flag]
    # A static library often has another name than its shared twin, such as libz_static.a.
    return libraries_of(prefix, target, kind) if kind == STATIC else [other]


def _read_pc(path: Path, prefix: Path) -> dict[str, str]:
    """Returns the fields, by names in lower case. Not every verifier has a pkg-config."""
    variables, fields = {"pcfiledir": path.parent.relative_to(prefix).as_posix()}, {}
    text = re.sub(r"\\\n|#.*", "", path.read_text(encoding="utf-8", errors="replace"))
    for name, sign, value in re.findall(r"(?m)^[ \t]*([\w.]+)[ \t]*([=:])(.*)", text):
        value = re.sub(r"\$\{(\w+)\}", lambda use: variables.get(use[1], ""), value.strip())
        if sign == "=":
            variables[name] = value
        else:
            fields[name.lower()] = value
    return fields
