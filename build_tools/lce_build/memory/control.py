"""The folder through which a build's launchers find its governor."""

import os
import shlex
import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lce_build.files import write_atomically
from lce_build.memory import launcher

FOLDER_NAME = ".lce-build"

_SCRIPT = """\
#!/bin/sh
# Written by lce-build. Without a governor, this only runs its arguments.
case $1 in [A-Za-z_]*=*) set -- env "$@" ;; esac  # A project's launcher may set variables first.
[ -S {socket} ] && [ -z "$LCE_BUILD_JOB" ] || exec "$@"
# A launcher within this job must not wait for a turn of its own.
LCE_BUILD_JOB=1 exec {python} -I -S -X utf8 {launcher} {socket} "$@"
"""


def launch_script(control: Path) -> Path:
    """Its path never changes, so neither do the commands that the build tool remembers."""
    return control / "launch"


def launcher_files() -> list[Path]:
    """What a sandbox must be able to see in order to run the launcher."""
    return [Path(sys.executable).resolve(), Path(launcher.__file__).resolve()]


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)


def write_script(path: Path, text: str) -> None:
    write_if_changed(path, os.fsencode(text))
    path.chmod(0o755)


def write_launch_script(control: Path, socket_path: Path) -> None:
    python, program, address = (shlex.quote(str(it)) for it in (*launcher_files(), socket_path))
    text = _SCRIPT.format(python=python, launcher=program, socket=address)
    write_script(launch_script(control), text)


@contextmanager
def listening(socket_path: Path) -> Iterator[socket.socket]:
    socket_path.parent.mkdir(mode=0o700, exist_ok=True)
    socket_path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        launcher.attach(listener, str(socket_path), listen=True)
        listener.listen(socket.SOMAXCONN)
        try:
            yield listener
        finally:
            socket_path.unlink(missing_ok=True)


class Connection:
    """The governor's end of one launcher."""

    def __init__(self, endpoint: socket.socket) -> None:
        self.endpoint = endpoint
        self._received = bytearray()

    def receive(self) -> list[tuple[object, ...]] | None:
        """The whole messages that have arrived, or None if the launcher has gone."""
        try:
            data = self.endpoint.recv(1 << 20)
        except ConnectionError:
            return None
        self._received += data
        return list(iter(lambda: launcher.take_message(self._received), None)) if data else None

    def send(self, *message: object) -> None:
        with suppress(OSError):  # Its end is noticed at the next read.
            self.endpoint.sendall(launcher.encode(*message))

    def dismiss(self) -> None:
        with suppress(OSError):
            self.endpoint.shutdown(socket.SHUT_WR)

    def wait_until_gone(self, deadline: float) -> None:
        with suppress(OSError):
            self.endpoint.settimeout(max(0, deadline - time.monotonic()))
            while self.endpoint.recv(1 << 20):
                pass

    def pid(self, stated: int) -> int:
        """In Bazel's sandbox, a process knows itself by another number."""
        if sys.platform != "linux":
            return stated
        credentials = self.endpoint.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("3i", credentials)[0])
