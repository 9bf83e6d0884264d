"""Reads static libraries, and lists and renames the symbols of their object files.

It is not objcopy, which is pinned for few targets, and cannot rename COFF's sections with LLVM.
"""

import struct
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Protocol

from lce_build.platforms.table import ELF_CPUS

AR_MAGIC = b"!<arch>\n"
_AR_HEADER = struct.Struct("16s32x10s2s")
_ELF_CPUS = {number: cpu for (number, _), cpu in ELF_CPUS.items()}
_MACHO_CPUS = {0x01000007: "x86_64", 0x0100000C: "arm64"}
_COFF_CPUS = {0x8664: "x86_64", 0xAA64: "arm64", 0x14C: "i686"}
_SHT_SYMTAB = _LC_SYMTAB = 2
_STB_GLOBAL = 1
_COFF_EXTERNAL, _COFF_WEAK_EXTERNAL = 2, 105
_COFF_ABSOLUTE = 0xFFFF
_COFF_LONGEST_OFFSET = 9_999_999


@dataclass(frozen=True)
class Symbol:
    name: bytes
    is_defined: bool
    is_global: bool
    position: int
    """Where its entry begins in the file."""


class ObjectFile(Protocol):
    platform: str
    symbols: list[Symbol]

    def renamed(self, names: Mapping[bytes, bytes]) -> bytes:
        """Returns the file, with the new name for each symbol that `names` has."""


def read_members(library: bytes) -> Iterator[tuple[str, bytes]]:
    """Yields each member's file name and content. Raises ValueError for a damaged library."""
    if not library.startswith(AR_MAGIC):
        raise ValueError("it is no static library that holds its own objects")
    position, long_names = len(AR_MAGIC), b""
    while position < len(library):
        header = library[position : position + _AR_HEADER.size]
        if len(header) < _AR_HEADER.size or not header.endswith(b"`\n"):
            raise ValueError("it is truncated or damaged")
        name, size, _ = (field.rstrip() for field in _AR_HEADER.unpack(header))
        start = position + _AR_HEADER.size
        content = library[start : start + int(size)]
        if len(content) != int(size):
            raise ValueError("it is truncated")
        position = start + len(content) + len(content) % 2
        if name.startswith(b"#1/"):  # BSD puts a long name before the content.
            length = int(name[3:])
            name, content = content[:length].rstrip(b"\0"), content[length:]
        elif name == b"//":
            long_names = content.replace(b"\0", b"\n")
        elif name.startswith(b"/") and name[1:].isdigit():
            name = long_names[int(name[1:]) :].partition(b"\n")[0]
        if name not in (b"/", b"//", b"/SYM64/") and not name.startswith(b"__.SYMDEF"):
            path = name.decode(errors="replace").replace("\\", "/")
            yield path.rstrip("/").rpartition("/")[2], content


def read_object(content: bytes) -> ObjectFile:
    """Raises ValueError for anything but a usual object file."""
    try:
        if content.startswith(b"\x7fELF"):
            return _Elf(content)
        if content.startswith(b"\xcf\xfa\xed\xfe"):
            return _MachO(content)
        if content.startswith(b"\0\0\xff\xff\0\0"):
            return _Import(content)
        if int.from_bytes(content[:2], "little") in _COFF_CPUS:
            return _Coff(content)
    except (struct.error, IndexError):
        raise ValueError("it is truncated or damaged") from None
    raise ValueError("it is no usual object file. Turn off link-time optimization, if that is on")


def with_strong_definitions(content: bytes, names: Set[bytes]) -> bytes:
    """Makes the named weak definitions of a COFF file strong.

    GNU ld does not let one object use another's weak definition, such as libc++'s operator new.
    """
    result, (first,) = bytearray(content), struct.unpack_from("<8xI", content)
    for symbol in read_object(content).symbols:
        at = symbol.position
        if symbol.name in names and content[at + 16] == _COFF_WEAK_EXTERNAL:
            (default,) = struct.unpack_from("<I", content, at + 18)
            value, section = struct.unpack_from("<8xIH", content, first + 18 * default)
            if section not in (0, _COFF_ABSOLUTE):  # Or it is a weak reference.
                struct.pack_into("<IH2xBB18x", result, at + 8, value, section, _COFF_EXTERNAL, 1)
    return bytes(result)


def with_strong_references(content: bytes, names: Set[bytes]) -> bytes:
    """Makes the named weak references of a 64-bit ELF file strong."""
    result = bytearray(content)
    for symbol in read_object(content).symbols if names else ():
        if symbol.name in names:
            result[symbol.position + 4] = _STB_GLOBAL << 4 | content[symbol.position + 4] & 0xF
    return bytes(result)


class _Strings:
    """A string table that grows at its end, so that every old offset stays right."""

    def __init__(self, table: bytes) -> None:
        self.table = bytearray(table)

    def at(self, offset: int) -> bytes:
        return bytes(self.table[offset : self.table.index(0, offset)])

    def add(self, name: bytes) -> int:
        self.table += name + b"\0"
        return len(self.table) - len(name) - 1


def _repoint(
    content: bytes, symbols: list[Symbol], names: Mapping[bytes, bytes], strings: _Strings
) -> bytearray:
    """Renames in ELF and Mach-O, whose entries both begin with the name's offset."""
    result = bytearray(content)
    for symbol in symbols:
        if symbol.name in names:
            struct.pack_into("<I", result, symbol.position, strings.add(names[symbol.name]))
    return result


class _Elf:
    def __init__(self, content: bytes) -> None:
        self._content, is_64 = content, content[4] == 2
        (machine,) = struct.unpack_from("<H", content, 18)
        self.platform = f"linux-{_ELF_CPUS.get(machine, machine)}"
        start, size, count = struct.unpack_from("<40xQ10xHH" if is_64 else "<32xI10xHH", content)
        section = struct.Struct("<4xI16xQQI" if is_64 else "<4xI8xIII")  # Type, span and link.
        count = count or section.unpack_from(content, start)[2]
        sections = [section.unpack_from(content, start + size * number) for number in range(count)]
        tables = (row for row in sections if row[0] == _SHT_SYMTAB)
        _, first, length, link = next(tables, (0, 0, 0, 0))  # An empty source gives none.
        _, offset, table_size, _ = sections[link]
        self._table = content[offset : offset + table_size]
        self._span = ("<QQ" if is_64 else "<II", start + size * link + (24 if is_64 else 16))
        entry, strings = struct.Struct("<IBxH16x" if is_64 else "<I8xBxH"), _Strings(self._table)
        self.symbols = []
        for position in range(first, first + length, entry.size):
            name, kind, index = entry.unpack_from(content, position)
            self.symbols.append(Symbol(strings.at(name), index != 0, kind >> 4 != 0, position))

    def renamed(self, names: Mapping[bytes, bytes]) -> bytes:
        if not self.symbols:
            return self._content
        strings, (layout, position) = _Strings(self._table), self._span
        result = _repoint(self._content, self.symbols, names, strings)
        struct.pack_into(layout, result, position, len(result), len(strings.table))
        return bytes(result + strings.table)


class _MachO:
    def __init__(self, content: bytes) -> None:
        self._content = content
        cpu, commands = struct.unpack_from("<4xI8xI", content)
        self.platform = f"macos-{_MACHO_CPUS.get(cpu, hex(cpu))}"
        self._command, self._offset, self._table, self.symbols = 32, 0, b"", list[Symbol]()
        for _ in range(commands):
            kind, size = struct.unpack_from("<II", content, self._command)
            if kind == _LC_SYMTAB:
                self._read_symbols()
                break
            self._command += size

    def _read_symbols(self) -> None:
        first, count, self._offset, size = struct.unpack_from("<8x4I", self._content, self._command)
        self._table = self._content[self._offset :]
        if len(self._table) - size not in range(8):  # An archive pads its members.
            raise ValueError("its string table is not at its end")
        strings = _Strings(self._table)
        for position in range(first, first + 16 * count, 16):
            name, kind, value = struct.unpack_from("<IB3xQ", self._content, position)
            is_defined = bool(kind & 0x0E or value)
            self.symbols.append(Symbol(strings.at(name), is_defined, bool(kind & 1), position))

    def renamed(self, names: Mapping[bytes, bytes]) -> bytes:
        if not self.symbols:
            return self._content
        strings = _Strings(self._table)
        result = _repoint(self._content[: self._offset], self.symbols, names, strings)
        strings.table += bytes(-len(strings.table) % 8)
        struct.pack_into("<I", result, self._command + 20, len(strings.table))
        return bytes(result + strings.table)


class _Coff:
    def __init__(self, content: bytes) -> None:
        machine, sections, first, count = struct.unpack_from("<HH4xII", content)
        self.platform = f"windows-{_COFF_CPUS[machine]}"
        end = first + 18 * count
        (size,) = struct.unpack_from("<I", content, end)
        self._content, self._table = content[:end], content[end : end + size]
        self._sections = range(20, 20 + 40 * sections, 40)
        strings, position = _Strings(self._table), first
        self.symbols = []
        while position < end:
            name, value, section, kind, extra = struct.unpack_from("<8sIH2xBB", content, position)
            if name.startswith(bytes(4)) and any(name):
                name = strings.at(int.from_bytes(name[4:], "little"))
            is_defined = bool(section or value) or kind == _COFF_WEAK_EXTERNAL
            is_global = kind in (_COFF_EXTERNAL, _COFF_WEAK_EXTERNAL)
            self.symbols.append(Symbol(name.rstrip(b"\0"), is_defined, is_global, position))
            position += 18 * (1 + extra)

    def renamed(self, names: Mapping[bytes, bytes]) -> bytes:
        """Also renames each section such as .pdata$NAME, which GNU ld merges by its name alone."""
        result, strings, offsets = bytearray(self._content), _Strings(self._table), {}
        for position in self._sections:
            name = self._content[position : position + 8].rstrip(b"\0")
            name = strings.at(int(name[1:])) if name.startswith(b"/") else name
            kind, dollar, owner = name.partition(b"$")
            for prefix in (b"", b"unlikely$", b"startup$", b"hot$"):
                if owner.startswith(prefix) and (new := names.get(owner.removeprefix(prefix))):
                    offsets[name] = strings.add(kind + dollar + prefix + new)
                    if offsets[name] > _COFF_LONGEST_OFFSET:
                        raise ValueError("it has too many sections. Split its source file")
                    struct.pack_into("8s", result, position, b"/%d" % offsets[name])
        for symbol in self.symbols:
            if symbol.name in names:
                offsets[symbol.name] = strings.add(names[symbol.name])
            if symbol.name in offsets:
                struct.pack_into("<II", result, symbol.position, 0, offsets[symbol.name])
        struct.pack_into("<I", strings.table, 0, len(strings.table))
        return bytes(result + strings.table)


class _Import:
    """A member of an import library, which stands for one function of a DLL."""

    def __init__(self, content: bytes) -> None:
        (machine,) = struct.unpack_from("<6xH", content)
        self.platform = f"windows-{_COFF_CPUS.get(machine, hex(machine))}"
        self._content, self.symbols = content, list[Symbol]()

    def renamed(self, names: Mapping[bytes, bytes]) -> bytes:
        return self._content
