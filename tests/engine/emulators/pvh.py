"""Lays out Linux in RAM for its PVH entry, so that the guest never has to decompress it."""

from __future__ import annotations

import lzma
import struct
from collections.abc import Iterator
from typing import NamedTuple

MIB = 1 << 20
IMAGE_START = MIB

_PT_LOAD, _PT_NOTE = 1, 4
_XEN_ELFNOTE_PHYS32_ENTRY = 18
_START_INFO_MAGIC = 0x336EC578
_E820_RAM = 1


class Image(NamedTuple):
    content: bytearray  # Belongs at IMAGE_START, and begins with the start info.
    entry: int


def build_image(bzimage: bytes, arguments: str, initramfs: bytes, ram_size: int) -> Image:
    content = bytearray()

    def place(address: int, data: bytes) -> None:
        offset = address - IMAGE_START
        content.extend(bytes(max(0, offset - len(content))))
        content[offset : offset + len(data)] = data

    entry = None
    for kind, address, data in _segments(_decompress(bzimage)):
        if kind == _PT_LOAD:
            place(address, data)
        elif kind == _PT_NOTE:
            entry = entry or _pvh_entry(data)
    if entry is None:
        raise ValueError("the kernel has no PVH entry")

    # The kernel claims the rest of its last 2 MiB page.
    initramfs_at = ((IMAGE_START + len(content)) // MIB + 4) * MIB
    modules_at, memory_map_at, arguments_at = (IMAGE_START + n for n in (0x100, 0x200, 0x300))
    ram = [(0, 0xA0000), (MIB, ram_size - MIB)]
    start_info = (_START_INFO_MAGIC, 1, 0, 1, modules_at, arguments_at, 0, memory_map_at, len(ram))
    place(IMAGE_START, struct.pack("<4I4QI4x", *start_info))
    place(modules_at, struct.pack("<2Q16x", initramfs_at, len(initramfs)))
    place(memory_map_at, b"".join(struct.pack("<2QI4x", *span, _E820_RAM) for span in ram))
    place(arguments_at, arguments.encode() + b"\0")
    place(initramfs_at, initramfs)
    return Image(content, entry)


def _decompress(bzimage: bytes) -> bytes:
    setup_size = (bzimage[0x1F1] + 1) * 512
    (payload_offset,) = struct.unpack_from("<I", bzimage, 0x248)
    return lzma.LZMADecompressor().decompress(bzimage[setup_size + payload_offset :])


def _segments(elf: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Yields each segment's type, physical address and content."""
    table, entry_size, count = struct.unpack_from("<Q14x2H", elf, 32)
    for header in range(table, table + count * entry_size, entry_size):
        kind, offset, address, file_size, size = struct.unpack_from("<I4xQ8x3Q", elf, header)
        yield kind, address, elf[offset : offset + file_size].ljust(size, b"\0")


def _pvh_entry(notes: bytes) -> int | None:
    offset = 0
    while offset < len(notes):
        name_size, value_size, kind = struct.unpack_from("<3I", notes, offset)
        value_at = offset + 12 + (name_size + 3) // 4 * 4
        if kind == _XEN_ELFNOTE_PHYS32_ENTRY and notes.startswith(b"Xen\0", offset + 12):
            return struct.unpack_from("<I", notes, value_at)[0]
        offset = value_at + (value_size + 3) // 4 * 4
    return None
