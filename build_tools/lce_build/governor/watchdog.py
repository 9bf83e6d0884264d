"""Runs the build tool so that it cannot outlive the governor."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from lce_build.governor import processes
from lce_build.system.process_tree import Command, ProcessTree

GRACE_SECONDS = 10
_ORPHANS_GRACE_SECONDS = 1

# `read` fails only if the pipe closes with nothing in it: that is, if we were killed. SIGTERM has
# Ninja, Make and Bazel end their own children. A server may only now be writing its pid to $0.
_WATCHDOG = """\
read -r _ && exit
kill -TERM "$@"
[ -z "$0" ] || { sleep 0.5; server=$(cat "$0") && kill -TERM "$server" && set -- "$@" "$server"; }
for _ in 1 2 3 4 5 6 7 8 9 10; do
  sleep 1
  alive=; for pid; do kill -0 "$pid" && alive="$alive $pid"; done
  set -- $alive
  [ $# = 0 ] && exit
done
kill -KILL "$@"
"""


@contextmanager
def tool_process(
    command: Command, cwd: Path, env: Mapping[str, str], pid_file: Path | None = None
) -> Iterator[ProcessTree]:
    """Runs the tool for as long as the block lasts, with both streams on `stdout`.

    `pid_file` is that of the tool's server, which must end too if this process is killed.
    """
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with ExitStack() as stack:
        if sys.platform == "win32":
            tool = stack.enter_context(ProcessTree(command, cwd=cwd, env=env, tied=True, **streams))
            stack.callback(tool.kill_all)
        else:
            tool = stack.enter_context(
                ProcessTree(command, cwd=cwd, env=env, tied=False, **streams)
            )
            script = ["/bin/sh", "-c", _WATCHDOG, str(pid_file or ""), f"-{tool.pid}"]
            silent = subprocess.DEVNULL
            watchdog = ProcessTree(script, stdin=subprocess.PIPE, stdout=silent, stderr=silent)
            stack.callback(watchdog.communicate, b"\n")
            stack.callback(_end, tool)
        yield tool


class ToolOutput:
    """A tool's output, in a form that a selector can wait for. On Windows, a pipe is not."""

    def __init__(self, tool: ProcessTree) -> None:
        assert tool.stdout
        self._tool = tool
        self._pipe: IO[bytes] = tool.stdout
        self._socket: socket.socket | None = None
        if sys.platform == "win32":
            self._socket, sink = socket.socketpair()
            threading.Thread(target=self._forward, args=[sink], daemon=True).start()

    def fileno(self) -> int:
        return (self._socket or self._pipe).fileno()

    def read(self) -> bytes:
        return self._socket.recv(1 << 16) if self._socket else self._read_pipe()

    def has_ended(self) -> bool:
        """Whether the tool has exited. A daemon such as sccache may still hold its pipe."""
        ended = self._tool.poll() is not None
        if ended and self._socket:
            self._tool.kill_all()  # Then it does close, after the last of the output.
            return False
        return ended

    def _read_pipe(self) -> bytes:
        return os.read(self._pipe.fileno(), 1 << 16)

    def _forward(self, sink: socket.socket) -> None:
        with sink, suppress(OSError, ValueError):
            while data := self._read_pipe():
                sink.sendall(data)


def _end(tool: ProcessTree) -> None:
    if tool.poll() is None:
        _stop(tool)
    if tool.returncode != 0:
        _end_orphans(tool.pid)


def _end_orphans(leader: int) -> None:
    """Ends the commands that a killed tool left running in its session."""
    processes.terminate(processes.in_session(leader))
    deadline = time.monotonic() + _ORPHANS_GRACE_SECONDS
    while (orphans := processes.in_session(leader)) and time.monotonic() < deadline + GRACE_SECONDS:
        if time.monotonic() > deadline:
            processes.kill(orphans)
        time.sleep(0.01)


def _stop(tool: ProcessTree) -> None:
    tool.terminate_all()
    try:
        tool.communicate(timeout=GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:
        if tool.poll() is None:
            processes.kill([usage.pid for usage in processes.walk(tool.pid)])
