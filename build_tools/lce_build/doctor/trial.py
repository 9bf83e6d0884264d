"""Runs a program that may be broken in any way."""

import os
from collections.abc import Mapping
from pathlib import Path

from lce_build.system.process import Command, capture

START_SECONDS = 30.0
_LONGEST_TAIL = 2000


class TrialFailed(Exception):
    """A program failed its trial. The message says how, and quotes it."""


def try_command(
    subject: str,
    command: Command,
    *,
    seconds: float | None = None,
    cwd: Path | None = None,
    variables: Mapping[str, str] | None = None,
) -> str:
    """Runs `command`, and returns what it printed. `subject` names it in a failure."""
    seconds = seconds or START_SECONDS
    environment = {**os.environ, "LC_ALL": "C", **(variables or {})}
    try:
        outcome = capture(command, cwd=cwd, env=environment, timeout=seconds)
    except OSError as error:
        raise TrialFailed(f"{subject} could not start: {error.strerror}") from None
    if not outcome.succeeded:
        limit = f" ({seconds:g} s)" if outcome.exit_code is None else ""
        raise TrialFailed(f"{subject} {outcome.ending}{limit}{outcome.tail[:_LONGEST_TAIL]}")
    return outcome.stdout.strip() or outcome.stderr.strip()


def first_line(text: str) -> str:
    return text.partition("\n")[0].strip()[:200]
