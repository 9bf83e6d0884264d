"""The folder through which a build's launchers find its governor."""

import functools
import hmac
import os
import platform
import secrets
import shlex
import shutil
import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lce_build.governor import launcher
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.errors import BuildError
from lce_build.system.files import fingerprint, sha256_of, write_atomically
from lce_build.system.process import capture
from lce_build.system.units import MIB

FOLDER_NAME = ".lce-build"
_ADDRESS = "address"
_COMPILE_SECONDS = 60
# Any user can reach a loopback port, so on Windows a launcher begins by sending this.
_SECRET = secrets.token_hex().encode() if sys.platform == "win32" else b""

_SCRIPT = """\
#!/bin/sh
# Written by lce-build. Without a governor, this only runs its arguments.
case $1 in [A-Za-z_]*=*) set -- env "$@" ;; esac  # A project's launcher may set variables first.
# A launcher within this job must not wait for a turn of its own.
[ -z "${{LCE_BUILD_JOB-}}" ] || exec "$@"
[ -S {socket} ] || [ "${{LCE_BUILD_GOVERNOR-}}" = {socket} ] || exec "$@"
LCE_BUILD_JOB=1 exec {launcher} {socket} "$@"
"""


def launch_script(control: Path) -> Path:
    """Returns the launch script's path, which is fixed so that commands never change."""
    return control / "launch"


def launch_command(control: Path) -> list[str]:
    """Returns the words that go before a job's command."""
    if sys.platform == "win32":
        return [*windows_launcher(), str(control / _ADDRESS)]
    return [str(launch_script(control))]


def windows_launcher() -> list[str]:
    python = getattr(sys, "_base_executable", sys.executable)  # Not a venv's go-between.
    program = Path(launcher.__file__).with_name("windows_launcher.py")
    return [python, "-I", "-S", "-X", "utf8", str(program)]


def launcher_command() -> list[str]:
    """Returns the words that go before a socket's path and a job's command."""
    if native := _native_launcher():
        return [str(native)]
    python, script = (str(Path(each).resolve()) for each in (sys.executable, launcher.__file__))
    return [python, "-I", "-S", "-X", "utf8", script]


def private_socket(control: Path) -> Path:
    """Returns the path of the socket for a tool whose server must know it beforehand."""
    return control / "private" / "socket"


def launcher_bytes() -> int:
    """Returns the memory that one waiting launcher takes, with its shell."""
    return MIB // 2 if _native_launcher() else 4 * MIB


@functools.cache
def _native_launcher() -> Path | None:
    """Returns launcher.c, compiled once, or None if it cannot be compiled or run here."""
    source, compiler = Path(__file__).with_name("launcher.c"), shutil.which("cc")
    if sys.platform == "win32" or not compiler or os.getenv("LCE_BUILD_LAUNCHER") == "python":
        return None

    def compile_into(folder: Path) -> None:
        capture([compiler, "-O1", "-o", folder / "launcher", source], timeout=_COMPILE_SECONDS)

    with suppress(BuildError, OSError):
        folder = cache_folder("launchers") / fingerprint(sha256_of(source), platform.machine())
        program = fill_once(folder, compile_into, proof=folder / "launcher") / "launcher"
        if capture([program, folder / "none", "true"]).succeeded:
            return program
    return None


def write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)


def write_script(path: Path, text: str) -> None:
    write_if_changed(path, os.fsencode(text))
    path.chmod(0o755)


def write_launch_script(control: Path, socket_path: Path) -> None:
    if sys.platform == "win32":
        # Ninja uses no shell there, so hook.cmake puts this line itself before each command.
        line = " ".join(f'"{word}"' if os.sep in word else word for word in launch_command(control))
        write_if_changed(launch_script(control), line.encode())
        return
    command, socket_name = shlex.join(launcher_command()), shlex.quote(str(socket_path))
    text = _SCRIPT.format(launcher=command, socket=socket_name)
    write_script(launch_script(control), text)


@contextmanager
def listening(control: Path, socket_path: Path) -> Iterator[socket.socket]:
    if sys.platform == "win32":
        with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as listener:
            write_atomically(control / _ADDRESS, b"%d %s" % (listener.getsockname()[1], _SECRET))
            try:
                yield listener
            finally:
                with suppress(OSError):  # A launcher may have it open.
                    (control / _ADDRESS).unlink()
        return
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
    """The governor's end of the socket to one launcher."""

    def __init__(self, endpoint: socket.socket) -> None:
        self.endpoint = endpoint
        self._received = bytearray()
        self._is_trusted = False

    @property
    def is_open(self) -> bool:
        return self.endpoint.fileno() != -1

    def receive(self) -> list[list[bytes]] | None:
        """Returns the complete messages that have arrived, or None if the launcher has gone."""
        try:
            data = self.endpoint.recv(1 << 20)
        except ConnectionError:
            return None
        self._received += data
        if data and not self._is_trusted:
            if len(self._received) < len(_SECRET):
                return []
            if not hmac.compare_digest(self._received[: len(_SECRET)], _SECRET):
                return None
            del self._received[: len(_SECRET)]
            self._is_trusted = True
        return list(iter(lambda: launcher.take_message(self._received), None)) if data else None

    def send(self, *message: bytes) -> None:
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
        """Returns the launcher's pid, which in a namespace is not the one that it states."""
        if sys.platform != "linux":
            return stated
        credentials = self.endpoint.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("3i", credentials)[0])
