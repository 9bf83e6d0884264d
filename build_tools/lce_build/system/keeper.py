"""Runs a command on POSIX, and leaves nothing of it running once it or our parent has ended.

This is a program of its own, so that it can still tidy up after its parent is killed. Its first
argument is a pipe, which brings the command's environment and then closes when the parent is done.
"""

import ctypes
import marshal
import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

assert sys.platform != "win32"

_PR_SET_CHILD_SUBREAPER = 36
_CANNOT_START = 127


def main(pipe: int, command: list[str]) -> int:
    if sys.platform == "linux":  # Then a daemon becomes our child, and not init's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with open(pipe, "rb", closefd=False) as parent:
        environment = marshal.load(parent)
    try:
        child = subprocess.Popen(command, env=environment, start_new_session=True)
    except OSError as error:
        sys.stderr.write(f"cannot start {command[0]}: {error.strerror}\n")
        return _CANNOT_START

    def stop(*_: object) -> None:
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)

    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    threading.Thread(target=lambda: stop(os.read(pipe, 1)), daemon=True).start()
    while (ended := os.wait())[0] != child.pid:
        pass
    stop()
    # As each child ends, its own children become ours.
    while killed := list(filter(_kill, _children())):
        for pid in killed:
            os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(ended[1])


def _children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*"):  # Only Linux has it, or lets us adopt orphans.
        with suppress(OSError, IndexError):
            if int((status / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(status.name))
    return found


def _kill(pid: int) -> bool:
    with suppress(PermissionError):  # It has become another user's.
        os.kill(pid, signal.SIGKILL)
        return True
    return False


def _end_as(exit_code: int) -> None:
    """Ends this process as the command ended, but with no core dump of its own."""
    if exit_code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if exit_code != -signal.SIGKILL:
            signal.signal(-exit_code, signal.SIG_DFL)
        os.kill(os.getpid(), -exit_code)
    sys.exit(exit_code)


if __name__ == "__main__":
    _end_as(main(int(sys.argv[1]), sys.argv[2:]))
