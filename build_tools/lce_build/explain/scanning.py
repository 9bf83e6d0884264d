"""Picks out the few lines worth judging by searching whole blocks, in constant memory."""

import re
import string
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

_KEPT_AT_EACH_END = 1500
_LINES_ABOVE = 2
_ESCAPES = re.compile(rb"\x1b(?:\[[0-9;:?]{0,40}[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|\(B)")
# A lone CR ends a progress line, but editors do not count it as a line.
_FOLD = bytes.maketrans(
    f"{string.ascii_uppercase}\r".encode(), f"{string.ascii_lowercase}\n".encode()
)


@dataclass(frozen=True)
class Candidate:
    number: int
    text: str
    above: str
    below: str


def candidates(
    chunks: Iterable[bytes], clues: Callable[[], Iterable[bytes]]
) -> Iterator[Candidate]:
    """Each line that holds one of the lower-case `clues`, which are asked for anew per block."""
    held, start, number = b"", 0, 1
    for block in _blocks_of_lines(chunks):
        text = held + block
        # -Werror is on every echoed command of many builds.
        folded = text.translate(_FOLD).replace(b"-werror", b"-w_____")
        stop = _line_start(folded, len(text), 1)  # The last line waits for the one below it.
        for begin, end in _lines_with(clues(), folded, start, stop):
            number += text.count(b"\n", start, begin)
            start = begin
            above = text[_line_start(folded, begin, _LINES_ABOVE) : begin]
            below = text[end + 1 : folded.find(b"\n", end + 1)]
            yield Candidate(number, _decoded(text[begin:end]), _decoded(above), _decoded(below))
        number += text.count(b"\n", start, stop)
        kept = _line_start(folded, stop, _LINES_ABOVE)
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
    yield _plain(unfinished) + b"\n\n"


def _plain(block: bytes) -> bytes:
    if b"\0" in block:  # PowerShell appends UTF-16 to files in any encoding.
        block = block.replace(b"\0", b"")
    if b"\xa0" in block:  # Text copied from a web page has no-break spaces.
        block = block.replace(b"\xc2\xa0", b" ")
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n")
    return _ESCAPES.sub(b"", block) if b"\x1b" in block else block


def _lines_with(
    clues: Iterable[bytes], folded: bytes, start: int, stop: int
) -> list[tuple[int, int]]:
    spans = set()
    for clue in clues:
        end = start
        while (found := folded.find(clue, end, stop)) >= 0:
            end = folded.find(b"\n", found)
            spans.add((folded.rfind(b"\n", 0, found) + 1, end))
    return sorted(spans)


def _line_start(folded: bytes, position: int, lines_back: int) -> int:
    for _ in range(lines_back):
        position = folded.rfind(b"\n", 0, max(position - 1, 0)) + 1
    return position


def _shortened(line: bytes) -> bytes:
    """Tools name themselves at the start of a line, and give the reason at its end."""
    if len(line) <= 3 * _KEPT_AT_EACH_END:
        return line
    # Half a word could be half a secret, which redaction would no longer recognise.
    head, tail = line[:_KEPT_AT_EACH_END], line[-_KEPT_AT_EACH_END:]
    return head.rpartition(b" ")[0] + b" ... " + tail[tail.find(b" ") + 1 :]


def _decoded(line: bytes) -> str:
    return _shortened(line).decode(errors="replace")
