"""Reads macOS's machine code, and checks what its loader would."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from macholib import mach_o
from macholib.MachO import MachO

from lce_build.verify.binary import Binary, check_libraries
from lce_build.verify.checklist import Checks
from lce_build.verify.code_signature import check_pages
from lce_build.verify.report import Rejected

_CPUS = {0x01000007: "x86_64", 0x0100000C: "arm64"}
_PLATFORM_MACOS = 1
_LEAST_JAVA_VERSION = 45
_SYMBOL = struct.Struct("<IBBHQ")
_NO_LIBRARY = (0, 0xFE)
# Linkers define these in a library for their own use.
_LINKER_SYMBOLS = {"___dso_handle", "__mh_dylib_header"}


def read(name: str, path: Path) -> Binary:
    image = _image(path)
    cpu = int(image.header.cputype)
    is_library = image.header.filetype != mach_o.MH_EXECUTE
    segments = _commands(image, mach_o.LC_SEGMENT_64, mach_o.LC_SEGMENT)
    return Binary(
        name,
        path,
        platform=f"macos-{_CPUS.get(cpu, hex(cpu))}",
        libraries=tuple(library for _, _, library in image.walkRelocatables()),
        is_library=is_library,
        exports=tuple(
            symbol.removeprefix("_") for symbol in _exports(image, path) - _LINKER_SYMBOLS
        ),
        unbound=tuple(symbol.removeprefix("_") for symbol in _looked_up(image, path)),
    ).require_bytes(max(segment.fileoff + segment.filesize for segment in segments))


def slices_of(path: Path) -> list[Path]:
    """Writes each architecture of a universal file beside it. Java's classes begin alike."""
    content = path.read_bytes()
    if int.from_bytes(content[4:8], "big") >= _LEAST_JAVA_VERSION:
        return []
    file: Any = MachO(str(path), allow_unknown_load_commands=True)  # type: ignore[no-untyped-call]
    parts = [path.with_name(f"{path.name}-{number}") for number in range(len(file.headers))]
    for part, image in zip(parts, file.headers, strict=True):
        part.write_bytes(content[image.offset : image.offset + image.size])
    return parts


def checks(binaries: Sequence[Binary], oldest_macos: Mapping[str, tuple[int, int]]) -> Checks:
    return {
        "minimum OS": partial(_check_minimum_os, binaries, oldest_macos),
        "libraries": partial(check_libraries, binaries, _comes_with_macos),
        "signature": partial(_check_signatures, binaries),
    }


def search_paths(binary: Binary) -> list[str]:
    """Returns its RPATH entries, and a library's install name."""
    kinds = (mach_o.LC_RPATH, mach_o.LC_ID_DYLIB)
    texts = [text for header, _, text in _image(binary.path).commands if header.cmd in kinds]
    return [text.rstrip(b"\0").decode() for text in texts]


def _comes_with_macos(library: str) -> bool:
    return library.startswith(("/usr/lib/", "/System/Library/"))


def _check_minimum_os(binaries: Sequence[Binary], oldest: Mapping[str, tuple[int, int]]) -> str:
    needs = {binary: minimum_os(binary) for binary in binaries}
    for binary, needed in needs.items():
        name, promised = binary.name, oldest[binary.platform]
        if needed > (*promised, 0):
            raise Rejected(
                f"the tag promises macOS {_dotted(promised)}, but {name} needs {_dotted(needed)}"
            )
    return f"needs macOS {_dotted(max(needs.values()))}"


def _check_signatures(binaries: Sequence[Binary]) -> str:
    details = []
    for binary in binaries:
        match _commands(_image(binary.path), mach_o.LC_CODE_SIGNATURE):
            case [signature]:
                try:
                    pages = check_pages(binary.path.read_bytes(), int(signature.dataoff))
                except ValueError as error:
                    raise Rejected(
                        f"{binary.name} has a broken signature: {error}. macOS would kill it. "
                        "Link it again, and do not change it afterwards."
                    ) from None
                details.append(f"{binary.file_name}: {pages} pages match")
            case _ if binary.platform == "macos-arm64":
                raise Rejected(f"{binary.name} is not signed, so Apple silicon would kill it")
            case _:
                details.append(f"{binary.file_name}: none, which x86-64 allows")
    return "; ".join(details)


def _image(path: Path) -> Any:
    file = MachO(str(path), allow_unknown_load_commands=True)  # type: ignore[no-untyped-call]
    return file.headers[0]


def _commands(image: Any, *kinds: int) -> list[Any]:
    return [command for header, command, _ in image.commands if header.cmd in kinds]


def minimum_os(binary: Binary) -> tuple[int, ...]:
    image = _image(binary.path)
    builds = _commands(image, mach_o.LC_BUILD_VERSION)
    versions = [build.minos for build in builds if build.platform == _PLATFORM_MACOS]
    versions += [older.version for older in _commands(image, mach_o.LC_VERSION_MIN_MACOSX)]
    if not versions:
        raise Rejected(f"{binary.name} names no version of macOS. Is it built for another system?")
    major, minor = divmod(int(max(versions)), 1 << 16)
    return (major, *divmod(minor, 1 << 8))


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version if version[-1] else version[:2]))


def _exports(image: Any, path: Path) -> set[str]:
    """Reads the exports from the trie, where dlsym looks. The symbol table may differ."""
    older = _commands(image, mach_o.LC_DYLD_INFO, mach_o.LC_DYLD_INFO_ONLY)
    spans = [(command.export_off, command.export_size) for command in older]
    spans += [
        (command.dataoff, command.datasize)
        for command in _commands(image, mach_o.LC_DYLD_EXPORTS_TRIE)
    ]
    content = path.read_bytes()
    return {name for at, size in spans if size for name in _names_in(content[at : at + size])}


def _looked_up(image: Any, path: Path) -> Iterator[str]:
    """The undefined symbols that name no library, as `-undefined dynamic_lookup` leaves them."""
    content = path.read_bytes()
    for table in _commands(image, mach_o.LC_SYMTAB):
        entries = content[table.symoff : table.symoff + table.nsyms * _SYMBOL.size]
        for name, kind, _, description, _ in _SYMBOL.iter_unpack(entries):
            is_undefined = (
                kind == mach_o.N_UNDF | mach_o.N_EXT and not description & mach_o.N_WEAK_REF
            )
            if is_undefined and description >> 8 in _NO_LIBRARY:
                start = table.stroff + name
                yield content[start : content.index(b"\0", start)].decode()


def _names_in(trie: bytes) -> Iterator[str]:
    pending, seen = [(0, b"")], set()
    while pending:
        node, prefix = pending.pop()
        if node in seen:
            raise ValueError("its table of exports has a cycle")
        seen.add(node)
        symbol_bytes, at = _leb128(trie, node)
        if symbol_bytes:
            yield prefix.decode()
        children, at = trie[at + symbol_bytes], at + symbol_bytes + 1
        for _ in range(children):
            end = trie.index(b"\0", at)
            child, after = _leb128(trie, end + 1)
            pending.append((child, prefix + trie[at:end]))
            at = after


def _leb128(content: bytes, at: int) -> tuple[int, int]:
    """The number that starts at `at`, and where it ends."""
    value = shift = 0
    while True:
        value |= (content[at] & 0x7F) << shift
        shift, at = shift + 7, at + 1
        if content[at - 1] < 0x80:
            return value, at
