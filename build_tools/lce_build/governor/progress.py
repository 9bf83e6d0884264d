"""Shows a governed build's progress as plain lines, for a log."""

import os
import sys

from lce_build.governor.governor import Governor
from lce_build.system.console import say
from lce_build.system.units import format_size

_HEARTBEAT_SECONDS = 30


def status_of(governor: Governor) -> str:
    used, budget = format_size(governor.total), format_size(governor.budget.memory.value)
    scheduler = governor.scheduler
    return f"{used} of {budget}, {len(scheduler.running)} running, {len(scheduler.waiting)} waiting"


class Progress:
    def __init__(self) -> None:
        self._next_heartbeat = float(_HEARTBEAT_SECONDS)

    def show_output(self, data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    def tell(self, event: str) -> None:
        say(f"lce-build: {event}")

    def update(self, governor: Governor) -> None:
        if governor.now() >= self._next_heartbeat:
            self._next_heartbeat = governor.now() + _HEARTBEAT_SECONDS
            self.tell(status_of(governor))

    def close(self) -> None:
        """Ends the display. Plain lines need no cleanup."""


def open_progress() -> Progress:
    watched = sys.stdout.isatty() and sys.stderr.isatty() and not os.environ.get("CI")
    if not watched or os.environ.get("TERM") == "dumb":
        return Progress()
    from lce_build.governor.live_progress import LiveProgress  # rich is slow to import.

    return LiveProgress()
