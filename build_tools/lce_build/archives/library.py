"""Packs a CMake installation as a library archive that works wherever it is unpacked."""

import io
import os
import posixpath
import re
import stat
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lce_build.archives.shared_runtime import with_shared_runtimes
from lce_build.archives.static_runtime import self_contained, users_runtimes
from lce_build.archives.tar import Member, compress, pack_tar
from lce_build.build.drivers.cmake_pinned import INSTALL_PREFIX, is_static_library
from lce_build.config.plan import Compiler
from lce_build.config.tool_lock import Lock
from lce_build.platforms.table import Platform
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.files import write_atomically
from lce_build.toolchains.gcc import Gcc
from lce_build.toolchains.gcc_notices import gcc_notices
from lce_build.toolchains.gcc_projects import project_gcc
from lce_build.toolchains.provision import Installed, provision

_OWN_FOLDER = {".pc": "${pcfiledir}", ".cmake": "${CMAKE_CURRENT_LIST_DIR}"}
# Our toolchains link these unasked, so a project cannot find out that its users need them.
_PARTS_OF_GLIBC = ("-lm", "-lpthread", "-ldl")
_LICENSES = "share/licenses"


def pack_library(
    prefix: Path,
    target: Platform,
    file: Path,
    licenses: Sequence[Path],
    lock: Lock,
    compiler: Compiler = Compiler.GCC,
) -> None:
    """Writes `file`, a .tar.gz or a .zip, with one top folder that is named after it."""
    top = re.sub(r"\.(tar\.gz|zip)$", "", file.name)
    if top == file.name:
        raise UsageError(f"{file.name} cannot name a library archive. End it in .tar.gz or .zip.")
    is_zip, gcc = file.suffix == ".zip", project_gcc(lock, target, compiler)
    toolchain = gcc or provision(lock.tool("zig"))
    members = list(_read(prefix, is_zip))
    static = {
        member.name: member.content
        for member in members
        if is_static_library(member.name) and not member.link
    }
    static = self_contained(static, target, toolchain)
    members = [replace(each, content=static.get(each.name, each.content)) for each in members]
    has_glibc = target.system == "linux" and not target.is_musl
    needs = [*users_runtimes(static.values()), *_PARTS_OF_GLIBC] if has_glibc else []
    members = [_relocated(member, prefix, needs) for member in members]
    if isinstance(toolchain, Gcc):
        members, shipped = with_shared_runtimes(members, prefix, toolchain, lock)
        notices = gcc_notices(shipped)
    else:
        notices = _zig_notices(members, target, toolchain)
    members += _missing_licenses(members, licenses, notices)
    members = [replace(member, name=f"{top}/{member.name}") for member in members]
    write_atomically(file, _zip(members) if is_zip else compress(pack_tar(members)))


def _read(prefix: Path, copies_links: bool) -> Iterator[Member]:
    """Windows unpacks no links, so a zip gets a copy of what each leads to."""
    for path in sorted(prefix.rglob("*")):
        name = path.relative_to(prefix).as_posix()
        if path.is_symlink():
            link = path.readlink()
            if link.is_relative_to(INSTALL_PREFIX):
                link = prefix / link.relative_to(INSTALL_PREFIX)
            real = (path.parent / link).resolve()
            if not real.is_relative_to(prefix.resolve()) or not real.exists():
                raise BuildError(f"{name} links to {link}, which is not installed. Install that.")
            if not copies_links:
                relative = os.path.relpath(link, path.parent) if link.is_absolute() else link
                yield Member(name, link=Path(relative).as_posix())
                continue
            for each in sorted(real.rglob("*")) if real.is_dir() else [real]:
                if each.is_file():
                    yield _file((name / each.relative_to(real)).as_posix(), each)
        elif path.is_file():
            yield _file(name, path)


def _file(name: str, path: Path) -> Member:
    return Member(name, path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))


def _relocated(member: Member, prefix: Path, needs: Sequence[str]) -> Member:
    """Has a pkg-config or CMake file find the prefix from its own folder."""
    suffix = posixpath.splitext(member.name)[1]
    if suffix not in _OWN_FOLDER or member.link:
        return member
    text = member.content.decode(errors="surrogateescape")
    relative = "/".join([_OWN_FOLDER[suffix], *(".." for _ in member.name.split("/")[1:])])
    for absolute in (prefix.absolute().as_posix(), INSTALL_PREFIX):
        text = text.replace(absolute, relative)
    if suffix == ".pc":
        text = _for_other_compilers(text, needs)
    return replace(member, content=text.encode(errors="surrogateescape"))


def _for_other_compilers(pc: str, needs: Sequence[str]) -> str:
    """Drops the C++ runtime, which the archive now holds, and adds what a static link `needs`."""
    pc = re.sub(r"[ \t]+-l(std)?c\+\+(abi)?(?!\S)", "", pc)
    if not needs:
        return pc
    if not re.search(r"(?m)^Libs\.private\s*:", pc):
        pc = f"{pc.rstrip()}\nLibs.private:\n"
    return re.sub(
        r"(?m)^Libs\.private\s*:(?:\\\r?\n|[^\r\n#])*",
        lambda line: " ".join(
            [line[0].rstrip(), *(flag for flag in needs if flag not in line[0].split())]
        ),
        pc,
    )


def _zig_notices(members: Sequence[Member], target: Platform, zig: Installed) -> dict[str, Path]:
    runtimes = {"zig": "LICENSE"}
    if target.system == "windows":
        runtimes["mingw-w64"] = "lib/libc/mingw/COPYING"
    elif target.is_musl:
        runtimes["musl"] = "lib/libc/musl/COPYRIGHT"
    elif target.system == "linux":
        runtimes["glibc"] = "lib/libc/glibc/LICENSES"
    # Even a stripped binary has these, in libc++abi's messages and in the names of types.
    if any(re.search(rb"libc\+\+abi|St3__1|__cxxabiv1", member.content) for member in members):
        unwinder = [] if target.system == "macos" else ["libunwind"]
        runtimes |= {name: f"lib/{name}/LICENSE.TXT" for name in ("libcxx", "libcxxabi", *unwinder)}
    return {f"{name}.txt": zig.entry.parent / path for name, path in runtimes.items()}


def _missing_licenses(
    members: Sequence[Member], own: Sequence[Path], notices: Mapping[str, Path]
) -> list[Member]:
    files = {f"toolchain/{name}": path for name, path in notices.items()}
    if own:
        common = os.path.commonpath([path.absolute().parent for path in own])
        files |= {path.absolute().relative_to(common).as_posix(): path for path in own}
    installed = {member.content for member in members}
    found = (Member(f"{_LICENSES}/{name}", path.read_bytes()) for name, path in files.items())
    return [member for member in found if member.content not in installed]


def _zip(members: Sequence[Member]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member in sorted(members, key=lambda member: member.name):
            entry = zipfile.ZipInfo(member.name)
            entry.create_system = 3  # Unix, on any host, so that the mode counts.
            entry.external_attr = (stat.S_IFREG | (0o755 if member.executable else 0o644)) << 16
            archive.writestr(entry, member.content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
