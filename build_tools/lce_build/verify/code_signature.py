"""Checks a Mach-O signature's page hashes, as the kernel does. Who signed it is not checked."""

import hashlib
import struct

_EMBEDDED_SIGNATURE, _CODE_DIRECTORY = 0xFADE0CC0, 0xFADE0C02
_HASHES = {1: "sha1", 2: "sha256", 3: "sha256", 4: "sha384"}
_INDEX = struct.Struct(">III")  # Magic, length, count; then a slot and an offset for each.
# Where the hashes are, how many, how far they reach, their size and kind, and log2 of a page.
_DIRECTORY = struct.Struct(">16xI8xIIBBxB")


def check_pages(content: bytes, start: int) -> int:
    """Returns how many pages the signature at `start` covers. Raises ValueError if it is wrong."""
    try:
        magic, _, count = _INDEX.unpack_from(content, start)
        if magic != _EMBEDDED_SIGNATURE:
            raise ValueError("it is not where the header says")
        offsets = struct.unpack_from(f">{2 * count}I", content, start + _INDEX.size)[1::2]
        pages = [
            _check_directory(content[:start], content[start + offset :])
            for offset in offsets
            if struct.unpack_from(">I", content, start + offset)[0] == _CODE_DIRECTORY
        ]
    except struct.error:
        raise ValueError("it is cut short") from None
    if not pages:
        raise ValueError("it holds no hashes")
    return pages[0]


def _check_directory(code: bytes, directory: bytes) -> int:
    hashes, count, limit, hash_size, kind, page_bits = _DIRECTORY.unpack_from(directory)
    page_size = 1 << page_bits if page_bits else len(code)
    starts = range(0, len(code), page_size)
    if (limit, count) != (len(code), len(starts)):
        raise ValueError(f"it covers {limit:,} of {len(code):,} bytes, in {count} pages")
    if kind not in _HASHES or not hash_size:
        raise ValueError(f"it has hashes of the unknown kind {kind}")
    for page, start in enumerate(starts):
        digest = hashlib.new(_HASHES[kind], code[start : start + page_size]).digest()
        if not directory.startswith(digest[:hash_size], hashes + page * hash_size):
            raise ValueError(f"page {page} does not match its hash")
    return len(starts)
