"""Commands that run beside a build, a few at a time."""

import signal
import sys
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

import psutil

from lce_build.system.process import Command, Outcome, capture

_GRACE_SECONDS = 1


class BackgroundCommands:
    """A pool of commands. Leaving its block ends the unfinished ones and their children."""

    def __init__(self, at_once: int) -> None:
        self._threads = ThreadPoolExecutor(at_once)
        self._commands: dict[Future[Outcome], list[str]] = {}

    def start(self, command: Command, environment: Mapping[str, str]) -> Future[Outcome]:
        job = self._threads.submit(capture, command, env=environment)
        self._commands[job] = [str(word) for word in command]
        return job

    def __enter__(self) -> "BackgroundCommands":
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        while unfinished := [job for job in self._commands if not job.done()]:
            arguments = [self._commands[job][1:] for job in unfinished]
            roots = [
                child for child in psutil.Process().children() if _arguments_of(child) in arguments
            ]
            # By descent, since a command may give its own children other process groups.
            trees = [process for root in roots for process in _tree_of(root)]
            if sys.platform != "win32":
                _signal(roots, signal.SIGINT)  # First a chance to tidy up.
                wait(unfinished, timeout=_GRACE_SECONDS)
            _signal(trees, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
            wait(unfinished, timeout=0.1)


def _arguments_of(process: psutil.Process) -> list[str]:
    with suppress(psutil.Error):
        return process.cmdline()[1:]
    return []


def _tree_of(root: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [root, *root.children(recursive=True)]
    return []


def _signal(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
