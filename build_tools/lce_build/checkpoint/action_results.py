"""Reads an entry of Bazel's disk cache, which is an ActionResult of the remote execution API."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

# Fields of ActionResult.
_FILE, _FOLDER, _STDOUT, _STDERR = 2, 3, 6, 8
_LINKS = (10, 11, 12)
_FIXED_SIZES = {1: 8, 5: 4}


@dataclass(frozen=True)
class ActionResult:
    outputs: list[str]
    """Their paths from the execution root."""
    stdout: str
    blobs: list[str]
    """The digests of all that it refers to."""


def read_action_result(message: bytes, read_blob: Callable[[str], bytes]) -> ActionResult:
    trees = [*filter(None, (_digest(folder, 3) for folder in _fields(message, _FOLDER)))]
    listings = (listing for tree in trees for listing in _fields(read_blob(tree), 1, 2))
    files = [*_fields(message, _FILE), *(file for each in listings for file in _fields(each, 1))]
    stdout, stderr = _digest(message, _STDOUT), _digest(message, _STDERR)
    outputs = _fields(message, _FILE, _FOLDER, *_LINKS)
    return ActionResult(
        [os.fsdecode(path) for output in outputs for path in _fields(output, 1)],
        stdout,
        [*filter(None, [*trees, stdout, stderr, *(_digest(file, 2) for file in files)])],
    )


def _digest(message: bytes, number: int) -> str:
    """Returns a Digest's hash, or nothing if its blob is empty, and so need not be stored."""
    digest = b"".join(_fields(message, number))
    text = b"".join(_fields(digest, 1))
    return text.decode() if len(digest) > len(text) + 2 else ""  # A size of 0 is left out.


def _fields(message: bytes, *numbers: int) -> Iterator[bytes]:
    """Yields the strings and messages that a protocol buffer has under any of `numbers`."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 in _FIXED_SIZES:
            at += _FIXED_SIZES[key & 7]
            continue
        value, at = _varint(message, at)
        if key & 7 == 2:
            if key >> 3 in numbers:
                yield message[at : at + value]
            at += value


def _varint(message: bytes, at: int) -> tuple[int, int]:
    end = next(place for place in range(at, len(message)) if message[place] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * n for n, byte in enumerate(message[at:end])), end
