"""Starts every child process. No command passes through a shell."""

import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from lce_build.system.console import say
from lce_build.system.errors import INTERRUPTED
from lce_build.system.process_tree import Command as Command
from lce_build.system.process_tree import ProcessTree

_GRACE_SECONDS = 5
_PARENT_POLL_SECONDS = 0.2
_TAIL_LINES = 20


@dataclass(frozen=True)
class Outcome:
    exit_code: int | None
    """None if the process ran out of time, and negative if a signal ended it."""
    stdout: str = ""
    stderr: str = ""

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0

    @property
    def ending(self) -> str:
        if self.exit_code is None:
            return "ran out of time"
        if self.exit_code >= 0:
            return f"exited with code {self.exit_code}"
        names = {member.value: member.name for member in signal.Signals}
        return f"was killed by {names.get(-self.exit_code, f'signal {-self.exit_code}')}"

    @property
    def tail(self) -> str:
        """The end of what the process printed, indented to follow a sentence."""
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()[-_TAIL_LINES:]
        return "".join(f"\n    {line}" for line in lines)


def module_command(module: str, python: str | Path = sys.executable) -> list[str]:
    """Returns the command that runs a module of this copy of lce-build as a program."""
    # Not `-m`, which would import from the user's project, where there may be a build.py.
    start = "import runpy, sys; sys.path[0] = sys.argv.pop(1); "
    start += "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
    return [str(python), "-c", start, str(Path(__file__).parents[2]), module]


def stop_with(parent: int) -> None:
    """Sends this process SIGTERM if its `parent` ends first, as it does when it is killed."""
    if sys.platform == "win32":  # There, a process keeps the number of a parent that has ended.
        return
    main = threading.get_ident()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_POLL_SECONDS)
        signal.pthread_kill(main, signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


def echo(command: Command) -> None:
    say(f"$ {shlex.join(map(str, command))}")


@contextmanager
def on_termination(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Handles the signals that ask a process to end, but not Ctrl-C or a hang-up under nohup."""
    second = getattr(signal, "SIGBREAK" if sys.platform == "win32" else "SIGHUP")
    numbers = [signal.SIGTERM, *([] if signal.getsignal(second) == signal.SIG_IGN else [second])]
    earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in earlier.items():
            signal.signal(number, previous)


def call(command: Command, *, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> int:
    """Runs a command on our own terminal, and returns its exit code."""
    with (
        subprocess.Popen(command, cwd=cwd, env=env) as child,
        # It may have a checkpoint to save. On Windows, it has had the same signal.
        on_termination(lambda *_: None if sys.platform == "win32" else child.terminate()),
    ):
        try:
            code = child.wait()
            return code if code >= 0 else 128 - code
        except KeyboardInterrupt:
            # A terminal's interrupt has reached the child too, so let it tidy up first.
            for stop in (child.terminate, child.kill):
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_GRACE_SECONDS)
                stop()
            if child.returncode == INTERRUPTED:
                sys.exit(INTERRUPTED)  # It has said so already.
            raise


def capture(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    tied: bool = False,
) -> Outcome:
    """Runs a command silently. A timeout or an interrupt ends its own children as well.

    Not even a daemon outlives a `tied` command, and none of it outlives this process.
    """
    with ProcessTree(
        command,
        tied=tied,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as child:
        try:
            stdout, stderr = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            child.kill_all()
            with suppress(subprocess.TimeoutExpired):  # Another group may hold the pipes open.
                return Outcome(None, *child.communicate(timeout=1))
            return Outcome(None)
        except KeyboardInterrupt:
            child.kill_all()
            raise
        return Outcome(child.returncode, stdout, stderr)


@contextmanager
def background(
    command: Command, *, env: Mapping[str, str], cwd: Path | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command silently, for no longer than the block lasts."""
    silent = subprocess.DEVNULL
    with ProcessTree(
        command, cwd=cwd, env=env, stdin=silent, stdout=silent, stderr=silent
    ) as child:
        try:
            yield child
        finally:
            if child.poll() is None:
                child.kill_all()
