"""Runs the build tool so that it cannot outlive the governor."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from lce_build.memory import processes
from lce_build.process import Command

GRACE_SECONDS = 10

# `read` fails only if the pipe closes with nothing in it: that is, if we were killed. SIGTERM has
# Ninja, Make and Bazel end their own children.
_WATCHDOG = """\
read -r _ && exit
kill -TERM "$@"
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
    command: Command, cwd: Path, env: Mapping[str, str], server: int | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Both of its streams come through `stdout`. It has ended when the block has."""
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=env,
        stdin=silent,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as tool:
        targets = [f"-{tool.pid}", *([str(server)] if server else [])]
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "lce-build-watchdog", *targets],
            stdin=subprocess.PIPE,
            stdout=silent,
            stderr=silent,
            start_new_session=True,
        )
        try:
            yield tool
        finally:
            if tool.poll() is None:
                _end(tool)
            watchdog.communicate(b"\n")


def interrupt(tool: subprocess.Popen[bytes]) -> None:
    """Not SIGINT, which a build started in the background of a script would ignore."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(tool.pid, signal.SIGTERM)


def _end(tool: subprocess.Popen[bytes]) -> None:
    interrupt(tool)
    try:
        tool.communicate(timeout=GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:
        if tool.poll() is None:
            processes.send([usage.pid for usage in processes.walk(tool.pid)], signal.SIGKILL)
