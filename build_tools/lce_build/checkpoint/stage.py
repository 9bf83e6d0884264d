"""One stage: a whole command that ends within its time limit, with its checkpoint saved."""

import _thread
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType

from lce_build.checkpoint.descendants import Descendants, seconds_since_start
from lce_build.checkpoint.store import Checkpoint
from lce_build.system.cache import cache_folder
from lce_build.system.console import say
from lce_build.system.errors import BuildError, OutOfTime, TimeIsUp, UsageError, exit_code_of
from lce_build.system.files import exclusive, fingerprint
from lce_build.system.process import on_termination

# `docker stop` and a cancelled Actions job both wait ten seconds.
_SECONDS_AFTER_SIGNAL = 8


def reserve_of(limit: float) -> float:
    """Returns the seconds at the end of a time limit that are kept for stopping and saving."""
    return min(max(limit / 50, 2), limit / 3, 120)


class Stage:
    def __init__(self, limit: float | None) -> None:
        self._limit = limit
        self._reserve = reserve_of(limit) if limit else _SECONDS_AFTER_SIGNAL
        elapsed = seconds_since_start()
        self._stop_at = time.monotonic() + (limit or math.inf) - elapsed - self._reserve
        self._stopping, self._ended = threading.Event(), threading.Event()
        self._concluding = threading.Lock()
        self._interruptible = True
        self._signalled = False
        self.descendants = Descendants()
        self.checkpoint: Checkpoint | None = None
        self.progress = 0
        """How many jobs it has added to the checkpoint."""
        self.unfinished: list[str] = []
        """The jobs that it had to stop."""
        self.has_failed = False
        """Whether a command failed before time ran out, so would fail in the next stage too."""

    @property
    def seconds_left(self) -> float:
        """The seconds until the work must stop."""
        return self._stop_at - time.monotonic()

    @property
    def is_stopping(self) -> bool:
        return self._stopping.is_set()

    @property
    def is_overdue(self) -> bool:
        """Whether it is too late to wait for finished jobs to be saved."""
        return self.seconds_left < -0.4 * self._reserve

    def count_progress(self) -> None:
        self.progress += 1

    def stop(self) -> None:
        self._stop_at = min(self._stop_at, time.monotonic())
        self._stopping.set()

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """Defers TimeIsUp to the end of the block, in which the caller watches `is_stopping`."""
        self._interruptible = False
        try:
            yield
        finally:
            self._interruptible = not self.is_stopping
        if self.is_stopping:
            raise TimeIsUp

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            threading.Thread(target=self._keep_time, daemon=True).start()
            try:
                yield
            finally:
                self._interruptible = False
        except BaseException as failure:
            # A step may fail only because its processes were ended for being late.
            was_late = self.descendants.were_ended and not self.has_failed
            if isinstance(failure, TimeIsUp) or was_late:
                raise self._conclude_unfinished() from None
            self._conclude()
            raise
        else:
            self._conclude()
            _set_github_output(finished=True)
        finally:
            self._ended.set()

    def on_signal(self, number: int, frame: FrameType | None) -> None:
        if not self.is_stopping:
            self._signalled = True
            self._reserve = min(self._reserve, _SECONDS_AFTER_SIGNAL)
            self.stop()
        if self._interruptible:
            self._interruptible = False
            raise TimeIsUp

    def _keep_time(self) -> None:
        """Asks the work to stop, then ends its processes, and at last ends this one."""
        self._stopping.wait(self.seconds_left if self._limit else None)
        if self._ended.is_set():
            return
        self.stop()
        if sys.platform == "win32":
            _thread.interrupt_main(signal.SIGTERM)
        elif main := threading.main_thread().ident:
            signal.pthread_kill(main, signal.SIGTERM)  # Only a real one ends a blocking call.
        if not self._ended.wait(self.seconds_left + 0.55 * self._reserve):
            self.descendants.end()
        if not self._ended.wait(self.seconds_left + 0.8 * self._reserve):
            os._exit(exit_code_of(self._give_up))

    def _give_up(self) -> None:
        raise self._conclude_unfinished()

    def _conclude(self) -> None:
        if not self._concluding.acquire(blocking=False):
            threading.Event().wait()  # The other thread is doing so, and will end the process.
        if self.checkpoint:
            self.checkpoint.stages += 1
            self.checkpoint.save()
            if not self.is_overdue:
                self.checkpoint.remove_unlisted()

    def _conclude_unfinished(self) -> BuildError:
        self.descendants.end()
        self._conclude()
        if self.has_failed:
            return BuildError("time ran out, but a part of the build had failed. See above.")
        if self.checkpoint is None or not (self.progress or self._signalled):
            cause = (
                f"These cannot fit in the time limit: {', '.join(self.unfinished[:5])}."
                if self.unfinished
                else "Its time went on installing, configuring, or commands that cannot be saved."
            )
            return BuildError(
                f"this stage made no progress, so another would make none either. {cause}\n"
                "Raise --time-limit, or make that work quicker."
            )
        _set_github_output(finished=False)
        ending = "was stopped" if self._signalled else "is out of time"
        return OutOfTime(
            f"Stage {self.checkpoint.stages} {ending}. It added {self.progress} jobs to "
            f"{self.checkpoint.folder}\nRun the same command again to carry on."
        )


current_stage: ContextVar[Stage | None] = ContextVar("current_stage", default=None)
"""The stage under way. A process has at most one, since it takes over the signals."""


@contextmanager
def staged(folder: Path | None, time_limit: float | None, project: str) -> Iterator[None]:
    """Runs the block as the current stage, if there is a `folder` for its checkpoint.

    `project` completes "a checkpoint of". It tells this project's checkpoints from others'.
    """
    if folder is None:
        if time_limit:
            raise UsageError("--time-limit needs --checkpoint DIR, or the work would be lost.")
        yield
        return
    stage = Stage(time_limit)
    lock = exclusive(cache_folder("checkpoints") / fingerprint(folder))
    with closing(stage.descendants), lock, on_termination(stage.on_signal), stage.running():
        checkpoint = stage.checkpoint = Checkpoint(folder, project)
        say(f"Stage {checkpoint.stages + 1}, with the checkpoint {checkpoint.folder}")
        token = current_stage.set(stage)
        try:
            yield
        finally:
            current_stage.reset(token)


def _set_github_output(*, finished: bool) -> None:
    if outputs := os.environ.get("GITHUB_OUTPUT"):
        with Path(outputs).open("ab") as file:
            file.write(b"finished=true\n" if finished else b"finished=false\n")
