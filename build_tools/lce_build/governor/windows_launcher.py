"""launcher.py for Windows: `python -I -S windows_launcher.py ADDRESS_FILE COMMAND...`.

Python has no Unix sockets there, so the file holds a loopback port and the secret that opens it.
"""

import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

assert sys.platform == "win32"
sys.path.append(str(Path(__file__).parents[2]))

from lce_build.governor import launcher  # noqa: E402
from lce_build.governor.shared_servers import Member, shared_among  # noqa: E402
from lce_build.system.job_object import OpenProcess  # noqa: E402
from lce_build.system.process_tree import ProcessTree  # noqa: E402

_GONE = b"gone"


class _Launcher:
    def __init__(self, governor: socket.socket, command: tuple[str, ...]) -> None:
        self._governor = governor
        self._command = command
        self._orders: queue.SimpleQueue[list[bytes]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._job: ProcessTree | None = None
        self._stopped = False

    def serve(self) -> int | None:
        """Returns the exit code, or None if the command is no job and should simply run."""
        threading.Thread(target=self._listen, daemon=True).start()
        self._send(*launcher.request(self._command))
        code, printed = 1, [b"", b""]
        while True:
            match self._orders.get():
                case (launcher.PASS,):
                    return None
                case (launcher.RUN, output, *other):
                    before = launcher.stamp(output)
                    code, largest, printed = self._attempt(
                        [*map(os.fsdecode, other)] or self._command
                    )
                    if code != 0 and launcher.was_written(output, before):
                        with suppress(OSError):
                            Path(os.fsdecode(output)).unlink()
                    self._send(code, largest, True, *printed)
                case (launcher.DONE,):
                    return _finish(code, *printed)
                case (launcher.REPLAY, stdout, stderr):
                    return _finish(0, stdout, stderr)
                case _:
                    return launcher.INTERRUPTED

    def _listen(self) -> None:
        received = bytearray()
        with suppress(OSError):
            while data := self._governor.recv(1 << 16):
                received += data
                while order := launcher.take_message(received):
                    self._obey(order)
        self._obey([launcher.STOP])
        self._orders.put([_GONE])

    def _obey(self, order: list[bytes]) -> None:
        with self._lock:
            self._stopped = order[0] == launcher.STOP
            if not self._stopped:
                self._orders.put(order)
            elif self._job:
                _stop(self._job)

    def _attempt(self, command: Sequence[str]) -> tuple[int, int, list[bytes]]:
        # Files, since a daemon that the compiler starts would hold a pipe open.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            try:
                job = ProcessTree(command, stdout=stdout, stderr=stderr)
            except OSError as error:
                return 127, 0, [b"", os.fsencode(f"{command[0]}: {error.strerror}\n")]
            with job:
                with self._lock:
                    self._job = job
                    if self._stopped:
                        _stop(job)
                code = job.wait()
                with self._lock:
                    self._job = None
                if code != 0:
                    _stop(job)  # A dead driver can leave its compiler running.
                largest = job.job.largest_process()
            stdout.seek(0)
            stderr.seek(0)
            return code, largest, [stdout.read(), stderr.read()]

    def _send(self, *message: bytes | int) -> None:
        with suppress(OSError):  # The listening thread notices too.
            self._governor.sendall(launcher.encode(*message))


def _stop(job: ProcessTree) -> None:
    """Kills a job's processes, except shared servers, which end with the build tool."""
    members: dict[int, Member] = {}
    with ExitStack() as stack:
        while True:  # One may start another before it is killed.
            found = {}
            for pid in set(job.job.pids()) - members.keys():
                with suppress(OSError):
                    process = found[pid] = stack.enter_context(closing(OpenProcess(pid)))
                    members[pid] = Member(process.parent(), process.program())
            own = found.keys() - shared_among(members, job.pid)
            if not own:
                return
            for pid in own:
                found[pid].kill()


def _finish(code: int, stdout: bytes, stderr: bytes) -> int:
    for stream, content in ((sys.stdout.buffer, stdout), (sys.stderr.buffer, stderr)):
        stream.write(content)
        stream.flush()
    return code


def main(address_file: str, *command: str) -> int:
    # A launcher within a job must not wait for a turn of its own.
    is_within_a_job = os.environ.get("LCE_BUILD_JOB")
    os.environ["LCE_BUILD_JOB"] = "1"
    if not is_within_a_job and launcher.is_repeatable(command):
        try:
            port, secret = Path(address_file).read_bytes().split()
            governor = socket.create_connection(("127.0.0.1", int(port)))
            governor.sendall(secret)
        except (OSError, ValueError):
            pass  # No governor is running, so this is someone's plain build.
        else:
            if (code := _Launcher(governor, command).serve()) is not None:
                return code
    return subprocess.call(command)


if __name__ == "__main__":
    status = main(*sys.argv[1:])
    os._exit(status - (1 << 32) if status >= 1 << 31 else status)  # As a C int.
