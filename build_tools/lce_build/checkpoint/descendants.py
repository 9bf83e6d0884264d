"""Finds this process's age, and all of its descendants, daemons included."""

import os
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

_MARK = "LCE_BUILD_STAGE"
_STARTED = "LCE_BUILD_STARTED"


def seconds_since_start() -> float:
    """Returns the seconds since the user's command began, counting any time in nox."""
    with suppress(KeyError, ValueError):
        return max(0, time.time() - float(os.environ.pop(_STARTED)))
    if sys.platform == "linux":  # psutil's figure can be a second off there.
        ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
        return max(0, time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK"))
    return max(0, time.time() - psutil.Process().create_time())


class Descendants:
    def __init__(self) -> None:
        # A daemon leaves our tree, but keeps our environment.
        self._mark = os.environ[_MARK] = uuid.uuid4().hex
        self._adopted: list[psutil.Process] = []
        self.were_ended = False

    def close(self) -> None:
        """Stops marking the processes that are started from now on."""
        os.environ.pop(_MARK, None)

    def adopt(self, pid: int) -> None:
        """Adds a server that works for this build, but may have been running before it."""
        with suppress(psutil.Error):
            self._adopted.append(psutil.Process(pid))

    def end(self) -> None:
        self.were_ended = True
        targets = set()
        for root in {psutil.Process(), *self._adopted, *self._marked()}:
            with suppress(psutil.Error):
                targets |= {root, *root.children(recursive=True)}
        for process in targets - {psutil.Process()}:
            with suppress(psutil.Error):
                process.kill()

    def _marked(self) -> list[psutil.Process]:
        marked = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(_MARK) == self._mark:
                    marked.append(process)
        return marked
