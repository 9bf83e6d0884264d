"""Runs slow file work on threads, so that the event loop keeps watching memory."""

import queue
import socket
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Result = TypeVar("_Result")


class BackgroundTasks:
    def __init__(self) -> None:
        self.pending = 0
        self.wakeup_socket, self._notifier = socket.socketpair()
        """The first of these sockets becomes readable when there is something to collect."""
        self._workers = ThreadPoolExecutor(max_workers=2)
        self._done: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def submit(self, work: Callable[[], _Result], then: Callable[[_Result], None]) -> None:
        """Runs `work` on a thread. `collect` later passes its result to `then`, or raises."""

        def report(future: Future[_Result]) -> None:
            if not future.cancelled():
                self._done.put(lambda: then(future.result()))
                self._notifier.send(b".")

        self.pending += 1
        self._workers.submit(work).add_done_callback(report)

    def collect(self) -> None:
        for _ in self.wakeup_socket.recv(1 << 10):
            self.pending -= 1
            self._done.get()()

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        self.wakeup_socket.close()
        self._notifier.close()
