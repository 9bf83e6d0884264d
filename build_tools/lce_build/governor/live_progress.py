"""Shows a governed build on a terminal: memory and running jobs, below whatever else is said."""

import re

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from lce_build.governor.governor import Governor
from lce_build.governor.progress import Progress, status_of
from lce_build.system.console import printable
from lce_build.system.units import format_size

_REFRESH_SECONDS = 0.25
_MOST_ROWS = 8
# How Ninja, Make and Bazel count their progress.
_COUNTER = re.compile(r"\[ *([\d,]+ ?/ ?[\d,]+|\d+%)\] ")


class LiveProgress(Progress):
    def __init__(self) -> None:
        self._console = Console(highlight=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._unfinished_line = b""
        self._counter = ""
        self._next_refresh = 0.0
        self._live.start()

    def show_output(self, data: bytes) -> None:
        *lines, self._unfinished_line = (self._unfinished_line + data).split(b"\n")
        said = []
        for line in (line.decode(errors="replace").rstrip() for line in lines):
            if counter := _COUNTER.match(line):
                self._counter = counter[0]
            else:
                said.append(line)
        if said:
            self._console.print(Text.from_ansi("\n".join(said)), soft_wrap=True)

    def tell(self, event: str) -> None:
        self._console.print(Text(printable(f"lce-build: {event}"), "yellow"), soft_wrap=True)

    def update(self, governor: Governor) -> None:
        now = governor.now()
        if now < self._next_refresh:
            return
        self._next_refresh = now + _REFRESH_SECONDS
        heading = Table.grid(padding=(0, 1))
        bar = ProgressBar(governor.budget.memory.value, governor.total, width=20)
        heading.add_row(Text(f"{self._counter}{now:.0f} s", "bold"), bar, status_of(governor))
        rows = Table.grid(padding=(0, 2))
        for justify in ("right", "right", "left"):
            rows.add_column(justify=justify, no_wrap=justify == "right", overflow="fold")
        for job in sorted(governor.scheduler.running, key=lambda job: -job.used)[:_MOST_ROWS]:
            name = Text(printable(governor.clients[job].command.name))
            rows.add_row(f"{format_size(job.used):>10}", f"{now - job.started:4.0f} s", name)
        self._live.update(Group(heading, rows), refresh=True)

    def close(self) -> None:
        if self._unfinished_line:
            self.show_output(b"\n")
        self._live.stop()
