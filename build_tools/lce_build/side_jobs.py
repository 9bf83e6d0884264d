"""Commands that run beside a build, a few at a time."""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

import psutil

from lce_build.process import Command, Outcome, capture


class SideJobs:
    """Leaving the block ends every command that is unfinished, with all that it has started."""

    def __init__(self, at_once: int) -> None:
        self._threads = ThreadPoolExecutor(at_once)
        self._commands: dict[Future[Outcome], list[str]] = {}

    def start(self, command: Command, environment: Mapping[str, str]) -> Future[Outcome]:
        job = self._threads.submit(capture, command, env=environment)
        self._commands[job] = [str(word) for word in command]
        return job

    def __enter__(self) -> "SideJobs":
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        while unfinished := [job for job in self._commands if not job.done()]:
            arguments = [self._commands[job][1:] for job in unfinished]
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    if child.cmdline()[1:] in arguments:
                        _kill_tree(child)
            wait(unfinished, timeout=0.1)


def _kill_tree(root: psutil.Process) -> None:
    """By descent, since a command may give its own children other process groups."""
    root.suspend()
    for process in [*root.children(recursive=True), root]:
        with suppress(psutil.Error):
            process.kill()
