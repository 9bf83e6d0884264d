"""Prints messages and progress to standard error, and results to standard output."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_HEARTBEAT_SECONDS = 5

_SECRETS = [
    (re.compile(r"(?<=://)[^/\s]+@"), "***@"),  # user:password@
    (re.compile(r"(://[^\s]*?/t/)[^/\s]+"), r"\1***"),  # A conda token.
    (re.compile(r"(://[^\s?]*\?)[^\s)'\"]+"), r"\1***"),  # A signed query.
    (re.compile(r"\b(?:gh[pousr]_|github_pat_|glpat-|pypi-Ag|hf_|xox[abps]-)[\w-]{16,}"), "***"),
    (re.compile(r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\beyJ[\w-]{8,}\.[\w.-]{8,}"), "***"),
    (re.compile(r"(?i)(\bbearer |authorization[:=] ?(?:(?:basic|bearer|token) )?)\S+"), r"\1***"),
    (
        re.compile(
            r"(?i)((?:token|secret|passw(?:or)?d|(?:api|access)[_-]?key)(?:=|\"?: )"
            r"|--(?:token|password) )(?:\"[^\"]{0,200}\"|'[^']{0,200}'|\S+)"
        ),
        r"\1***",
    ),
    (re.compile(r"(--\w+_header[= ][\w-]+=)[^\s'\"]+"), r"\1***"),  # Bazel's.
]
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Returns `text` with credentials masked and control characters escaped."""
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def discard_closed_streams() -> None:
    """Opens the null device for each closed standard stream, so that no file takes its number."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            null = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(null, True)
            setattr(sys, name, os.fdopen(null, "r" if name == "stdin" else "w"))


def say(message: str) -> None:
    # In one write, or two threads' lines could run together.
    print(f"{printable(message)}\n", end="", file=sys.stderr, flush=True)


def show(result: str) -> None:
    """Prints a result, escaping any character that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding
    print(printable(result).encode(encoding, "backslashreplace").decode(encoding), flush=True)


@dataclass
class Progress:
    detail: str = "working"


@contextmanager
def step(title: str) -> Iterator[Progress]:
    """Announces slow work, and repeats its latest detail for as long as it lasts."""
    progress = Progress()
    started = time.monotonic()
    finished = threading.Event()

    def heartbeat() -> None:
        while not finished.wait(_HEARTBEAT_SECONDS):
            say(f"    {progress.detail} ({time.monotonic() - started:.0f} s)")

    say(f"==> {title}")
    thread = threading.Thread(target=heartbeat, daemon=True)
    thread.start()
    try:
        yield progress
    finally:
        finished.set()
        thread.join()
