"""Picks out the few lines worth judging by searching whole blocks, in constant memory."""

import re
import string
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

_KEPT_AT_EACH_END = 1500
_CONTEXT_LINES = 8
_ESCAPES = re.compile(rb"\x1b(?:\[[0-9;:?]{0,40}[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|\(B)")
# A lone CR ends a progress line, but editors do not count it as a line.
_FOLD = bytes.maketrans(
    f"{string.ascii_uppercase}\r".encode(), f"{string.ascii_lowercase}\n".encode()
)
_LETTERS = bytes(byte if chr(byte) in string.ascii_lowercase else ord(" ") for byte in range(256))


@dataclass(frozen=True)
class Candidate:
    """A line that holds a clue, with its neighbours, which are decoded only on demand."""

    number: int
    text: str
    _block: bytes
    _folded: bytes
    _begin: int
    _end: int

    @cached_property
    def above(self) -> list[str]:
        start = _line_start(self._folded, self._begin, _CONTEXT_LINES)
        return _decoded_lines(self._block[start : self._begin])

    @cached_property
    def next_line(self) -> str:
        return _decoded(self._block[self._end + 1 : self._folded.find(b"\n", self._end + 1)])

    @cached_property
    def below(self) -> list[str]:
        stop = self._end
        for _ in range(_CONTEXT_LINES):
            stop = self._folded.find(b"\n", stop + 1)
        return _decoded_lines(self._block[self._end + 1 : stop + 1])


def candidates(chunks: Iterable[bytes], clues: Callable[[], Iterable[str]]) -> Iterator[Candidate]:
    """Yields each line that holds one of the lower-case `clues()`, called anew for each block."""
    held, start, number = b"", 0, 1
    for block in _blocks_of_lines(chunks):
        text = held + block
        # -Werror is on every echoed command of many builds.
        folded = text.translate(_FOLD).replace(b"-werror", b"-w_____")
        stop = _line_start(folded, len(text), _CONTEXT_LINES)  # These wait for the lines below.
        for begin, end in _lines_with(clues(), folded, start, stop):
            number += text.count(b"\n", start, begin)
            start = begin
            yield Candidate(number, _decoded(text[begin:end]), text, folded, begin, end)
        number += text.count(b"\n", start, stop)
        kept = _line_start(folded, stop, _CONTEXT_LINES)
        held, start = text[kept:], stop - kept


def _blocks_of_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished = b""
    for chunk in chunks:
        text = unfinished + chunk
        # A final CR may be half of a CRLF.
        end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        unfinished = _shortened(text[end:])
        if end:
            yield _plain(text[:end])
    yield _plain(unfinished) + b"\n" * (_CONTEXT_LINES + 1)


def _plain(block: bytes) -> bytes:
    if b"\0" in block:  # PowerShell appends UTF-16 to files in any encoding.
        block = block.replace(b"\0", b"")
    if b"\xa0" in block:  # Text copied from a web page has no-break spaces.
        block = block.replace(b"\xc2\xa0", b" ")
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n")
    return _ESCAPES.sub(b"", block) if b"\x1b" in block else block


def _lines_with(
    clues: Iterable[str], folded: bytes, start: int, stop: int
) -> list[tuple[int, int]]:
    spans = set()
    # A log repeats a few words, so most clues can be ruled out without a pass over the block.
    vocabulary = b" ".join(set(_words(folded)))
    for clue, words in _shortest(frozenset(clues)).items():
        if not all(word in vocabulary for word in words):
            continue
        end = start
        while (found := folded.find(clue, end, stop)) >= 0:
            end = folded.find(b"\n", found)
            spans.add((folded.rfind(b"\n", 0, found) + 1, end))
    return sorted(spans)


@cache
def _shortest(clues: frozenset[str]) -> dict[bytes, list[bytes]]:
    """Maps each clue to its words, leaving out any clue that contains another."""
    kept = (clue.encode() for clue in clues if not any(c in clue for c in clues - {clue}))
    return {clue: _words(clue) for clue in kept}


def _words(folded: bytes) -> list[bytes]:
    return folded.translate(_LETTERS).split()


def _line_start(folded: bytes, position: int, lines_back: int) -> int:
    for _ in range(lines_back):
        position = folded.rfind(b"\n", 0, max(position - 1, 0)) + 1
    return position


def _shortened(line: bytes) -> bytes:
    """Cuts the middle out of a long line. The tool's name and the reason are at its ends."""
    if len(line) <= 3 * _KEPT_AT_EACH_END:
        return line
    # Half a word could be half a secret, which redaction would no longer recognise.
    head, tail = line[:_KEPT_AT_EACH_END], line[-_KEPT_AT_EACH_END:]
    return head.rpartition(b" ")[0] + b" ... " + tail[tail.find(b" ") + 1 :]


def _decoded(line: bytes) -> str:
    return _shortened(line).decode(errors="replace")


def _decoded_lines(lines: bytes) -> list[str]:
    return [_decoded(line) for line in lines.replace(b"\r", b"\n").split(b"\n")[:-1]]
