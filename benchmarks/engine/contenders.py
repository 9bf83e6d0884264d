"""The things that take turns in a round. Each adds its times to a series."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.engine.results import Series
from lce_build.system.errors import BuildError
from lce_build.system.process import Command, Outcome, capture
from lce_build.system.process_tree import ProcessTree

WORKER = Path(__file__).with_name("worker.py")


class Worker:
    """Talks to worker.py."""

    def __init__(self, series: Series, process: ProcessTree, log: Any) -> None:
        self._series, self._process, self._log = series, process, log

    def await_import(self) -> None:
        self._series.version = self._ask("")["version"]

    def load(self) -> None:
        for name, value in self._ask("load\n").items():
            setattr(self._series, name, value)

    def time(self, seconds: float) -> None:
        self._series.seconds.append(self._ask(f"{seconds}\n")["seconds"])

    def _ask(self, request: str) -> Any:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(request.encode())
        if answer := self._process.stdout.readline():
            return json.loads(answer)
        exit_code = self._process.wait()
        self._log.seek(0)
        outcome = Outcome(exit_code, stderr=self._log.read().decode(errors="replace"))
        raise BuildError(
            f"'{self._series.label}' {outcome.ending}:{outcome.tail}\n"
            "If it is a peer that cannot run this model, leave it out with --without."
        )


@dataclass(frozen=True)
class Peer:
    """Keeps one process for all its rounds, since TensorFlow takes seconds to import."""

    series: Series
    command: Command
    environment: Mapping[str, str] | None = None

    @contextmanager
    def start(self) -> Iterator[Worker]:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with (
            tempfile.TemporaryFile() as log,
            ProcessTree(self.command, env=self.environment, stderr=log, **pipes) as child,
        ):
            try:
                yield Worker(self.series, child, log)
            finally:
                if child.poll() is None:
                    child.kill_all()


class Build(Peer):
    """Starts afresh in each round.

    Where its memory lands makes a process a little faster or slower for life. With one process,
    that luck would pass for a difference between two builds.
    """

    def time(self, seconds: float) -> None:
        with self.start() as worker:
            worker.await_import()
            worker.load()
            worker.time(seconds)


@dataclass(frozen=True)
class Limit:
    """How long the bare loop takes for a model's binary multiply-adds."""

    series: Series
    program: Path
    binary_macs: int

    def time(self, seconds: float) -> None:
        outcome = capture([self.program, str(seconds)])
        if not outcome.succeeded:
            raise BuildError(f"the bare loop {outcome.ending}. Add --without limit.")
        self.series.seconds.append(self.binary_macs / float(outcome.stdout))


@dataclass(frozen=True)
class Profiled:
    """Some of a model's layers, as the engine's own profiler times them."""

    series: Series
    profile: Callable[[float], float]
    """Given how long to run, it returns the seconds of those layers in one inference."""

    def time(self, seconds: float) -> None:
        self.series.seconds.append(self.profile(seconds))


Contender = Peer | Build | Limit | Profiled


def interleave(contenders: Sequence[Contender], rounds: int, seconds: float) -> Iterator[int]:
    """Times every contender in every round, and yields each round's number before it."""
    with ExitStack() as stack:
        turns = [
            it if isinstance(it, Build | Limit | Profiled) else stack.enter_context(it.start())
            for it in contenders
        ]
        # They import side by side, but nothing is timed until all have.
        for prepare in (Worker.await_import, Worker.load):
            for turn in turns:
                if isinstance(turn, Worker):
                    prepare(turn)
        for number in range(1, rounds + 1):
            yield number
            for turn in turns:
                turn.time(seconds)
            turns.reverse()  # Neighbours stay neighbours, and none always goes first.
