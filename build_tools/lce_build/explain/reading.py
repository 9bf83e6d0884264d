"""Opens a log however it was stored, and streams it as UTF-8."""

import codecs
import gzip
import io
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from itertools import chain

CHUNK_BYTES = 256 * 1024

_OTHER_FORMATS = {b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh9": "bzip2", b"7z\xbc": "7z"}


class UnsupportedFormat(Exception):
    """The file holds no log that we can read."""


class _Rewound(io.RawIOBase):
    """A stream that replays the bytes read to learn the format, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: io.BufferedIOBase) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def read(self, size: int = -1, /) -> bytes:
        return self._head.read(size) or self._rest.read(size)


def logs_in(file: io.BufferedIOBase) -> Iterator[tuple[str | None, Iterator[bytes]]]:
    """Yields the name and the chunks of each log in `file`. Only an archive's have names."""
    head = file.read(CHUNK_BYTES)
    if not head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield None, _chunks(head, file)
    elif file.seekable():
        yield from _members(zipfile.ZipFile(file))
    else:
        with tempfile.TemporaryFile() as copy:  # A zip's index is at its end.
            shutil.copyfileobj(_Rewound(head, file), copy)
            yield from _members(zipfile.ZipFile(copy))


def _members(archive: zipfile.ZipFile) -> Iterator[tuple[str, Iterator[bytes]]]:
    with archive:
        files = [member for member in archive.infolist() if not member.is_dir()]
        if not files:
            raise UnsupportedFormat("the archive is empty")
        # GitHub stores each job's whole log at the top, and repeats its steps in a folder.
        for member in sorted(files, key=lambda member: "/" in member.filename):
            if member.flag_bits & 1:
                raise UnsupportedFormat("the archive is encrypted")
            with archive.open(member) as file:
                assert isinstance(file, io.BufferedIOBase)
                yield member.filename, _chunks(file.read(CHUNK_BYTES), file)


def _chunks(head: bytes, file: io.BufferedIOBase) -> Iterator[bytes]:
    if head.startswith(b"\x1f\x8b"):
        file = gzip.GzipFile(fileobj=_Rewound(head, file), mode="rb")
        head = file.read(CHUNK_BYTES)
    for magic, name in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise UnsupportedFormat(f"it is compressed with {name}")
    chunks = chain([head], iter(lambda: file.read(CHUNK_BYTES), b""))
    if encoding := _wide_encoding(head):
        return (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
    return chunks


def _wide_encoding(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # Logs are mostly ASCII, which leaves every other byte of UTF-16 zero.
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None
