"""Runs each compile and link for the governor: `python -I -S launcher.py SOCKET COMMAND...`.

It runs the command when the governor says so, and again if the governor stops it. The build tool
sees only the last attempt. This starts once for every job, so it imports almost nothing.

    launcher: its pid, its folder, the number of words, the command's words, the environment
    governor: RUN, the output file and perhaps another command; or PASS; or REPLAY and what to print
    governor: STOP, perhaps
    launcher: exit code, largest process, whether it holds all that was printed, and those streams
    governor: RUN again, or DONE

A command that may read a stream never asks. It simply runs, since a second attempt would find the
stream used up.

A message, and each of its fields, begins with its size. launcher.c does the same job where it can
be compiled.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` would import enum.
import _socket
import os
import select
import stat
import sys

RUN, PASS, REPLAY, STOP, DONE = b"run", b"pass", b"replay", b"stop", b"done"
GOVERNOR_VARIABLE = "LCE_BUILD_GOVERNOR"
"""The environment variable that holds the socket's path during a governed build."""
INTERRUPTED = 130

_HEADER_BYTES = 4
_MOST_HELD_BYTES = 8 << 20
_GRACE_SECONDS = 0.5
# Bazel gives each action a pipe as its input, and closes that only once the action has started.
_CLOSING_SECONDS = 0.25


def encode(*fields: "bytes | int") -> bytes:
    texts = (field if isinstance(field, bytes) else b"%d" % field for field in fields)
    return _sized(b"".join(map(_sized, texts)))


def _sized(content: bytes) -> bytes:
    return len(content).to_bytes(_HEADER_BYTES, "big") + content


def take_message(received: bytearray) -> "list[bytes] | None":
    """Removes the first message from `received`, if all of it is there."""
    end = _HEADER_BYTES + int.from_bytes(received[:_HEADER_BYTES], "big")
    if len(received) < end:
        return None
    message, fields, at = bytes(received[:end]), [], _HEADER_BYTES
    del received[:end]
    while at < end:
        start = at + _HEADER_BYTES
        at = start + int.from_bytes(message[at:start], "big")
        fields.append(message[start:at])
    return fields


def request(command: tuple[str, ...]) -> "list[bytes | int]":
    texts = [*command, *(f"{name}={value}" for name, value in os.environ.items())]
    return [os.getpid(), os.getcwdb(), len(command), *map(os.fsencode, texts)]


def attach(endpoint: _socket.socket, path: str, *, listen: bool = False) -> None:
    """Binds or connects from inside the folder, as a socket's path may have only 100 bytes."""
    home = os.open(".", os.O_RDONLY)
    try:
        folder, name = os.path.split(path)
        os.chdir(folder)
        (endpoint.bind if listen else endpoint.connect)(name)
    finally:
        os.fchdir(home)
        os.close(home)


def stamp(path: "bytes | os.PathLike[str]") -> list[int]:
    """Returns a regular file's inode, size and date, or nothing if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return []
    return [status.st_ino, status.st_size, status.st_mtime_ns] if os.path.isfile(path) else []


def was_written(path: "bytes | os.PathLike[str]", earlier_stamp: object) -> bool:
    return stamp(path) not in ([], earlier_stamp)


def is_repeatable(command: tuple[str, ...]) -> bool:
    """Whether a second attempt would get the same input as the first."""
    return not (any(map(names_a_stream, command)) or _has_input())


def names_a_stream(word: str, folder: str = "") -> bool:
    """Whether a word has the path of a pipe or an open file, as in `@P`, `-TP` or `-Wl,-a=P,-b`."""
    starts = {0, *(at + 1 for at, letter in enumerate(word) if letter in "@=,")}
    if word.startswith("-") and "/" in word:
        starts.add(word.index("/"))
    paths = {path for at in starts for path in (word[at:], word[at:].partition(",")[0])}
    return any(_is_stream(os.path.join(folder, path)) for path in paths)


def _is_stream(path: str) -> bool:
    if sys.platform == "win32":  # To look at a pipe there is to connect to it.
        return path.replace("\\", "/").lower().startswith("//./pipe/")
    if path == "/dev/stdin" or path.startswith("/dev/fd/"):
        return True
    try:
        return (path.startswith("/proc/") and "/fd/" in path) or stat.S_ISFIFO(
            os.stat(path).st_mode
        )
    except (OSError, ValueError):
        return False


def _has_input() -> bool:
    """Whether standard input could deliver data, other than from a terminal."""
    try:
        status = os.fstat(0)
    except OSError:
        return False
    if stat.S_ISREG(status.st_mode):
        return status.st_size > 0
    if stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
        return not _input_has_ended()
    # Windows takes NUL for a terminal.
    return not os.isatty(0) and status.st_rdev != os.stat(os.devnull).st_rdev


def _input_has_ended() -> bool:
    """Whether the pipe on standard input is empty and has no writer. Nothing is read from it."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        try:
            _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))
        except OSError as error:
            return isinstance(error, BrokenPipeError)
        return False
    import fcntl
    import termios

    is_ready = select.select([0], [], [], _CLOSING_SECONDS)[0]
    return bool(is_ready) and not any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))


class _Launcher:
    def __init__(self, governor: _socket.socket, command: tuple[str, ...]) -> None:
        self._governor = governor
        self._command = command
        self._received = bytearray()
        self._pipes: dict[int, int] = {}
        self._held = {1: bytearray(), 2: bytearray()}
        self._holds_all = True
        self._quitting = False
        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number == signal.SIGCHLD or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: None)

    def serve(self) -> "int | None":
        """Returns the exit code, or None if the command is no job and should simply run."""
        self._send(*request(self._command))
        code = 1
        while not self._quitting:
            order = take_message(self._received)
            if order is None:
                self._wait()
            elif order[0] == PASS:
                return None
            elif order[0] == RUN:
                code = self._attempt([*map(os.fsdecode, order[2:])] or [*self._command], order[1])
            elif order[0] == REPLAY:
                self._held = {1: bytearray(order[1]), 2: bytearray(order[2])}
                self._release_output()
                return 0
            elif order[0] == DONE:
                self._release_output()
                return code if code >= 0 else 128 - code
        return INTERRUPTED

    def _attempt(self, command: list[str], output: bytes) -> int:
        self._held = {1: bytearray(), 2: bytearray()}
        before = stamp(output)
        try:
            code, largest = self._supervise(self._spawn(command))
        except OSError as error:
            code, largest = 127, 0
            self._held[2] += os.fsencode(f"{command[0]}: {error.strerror}\n")
        while self._pipes and select.select(list(self._pipes), [], [], 0)[0]:
            self._wait(0)
        while self._pipes:
            os.close(self._pipes.popitem()[0])
        # Make would trust whatever part of it had been written.
        if code != 0 and was_written(output, before):
            os.unlink(output)
        self._send(code, largest, self._holds_all, bytes(self._held[1]), bytes(self._held[2]))
        return code

    def _spawn(self, command: list[str]) -> int:
        ends = {stream: os.pipe() for stream in self._held}
        self._pipes = {read: stream for stream, (read, _) in ends.items()}
        try:
            return os.posix_spawnp(
                command[0],
                command,
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, write, to) for to, (_, write) in ends.items()],
                setpgroup=0,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            )
        finally:
            for _, write in ends.values():
                os.close(write)

    def _supervise(self, pid: int) -> tuple[int, int]:
        """Returns the exit code, and the peak of the largest process in bytes."""
        stopped = False
        while True:
            ended, status, usage = os.wait4(pid, os.WNOHANG)
            if ended:
                break
            if stopped:
                if not self._wait(_GRACE_SECONDS):
                    _signal_group(pid, signal.SIGKILL)
            elif self._quitting or take_message(self._received):
                stopped = True
                _signal_group(pid, signal.SIGTERM)  # So that a driver removes its temporary files.
            else:
                self._wait()
        code = -signal.SIGTERM if stopped else os.waitstatus_to_exitcode(status)
        if code != 0:
            _signal_group(pid, signal.SIGKILL)  # A dead driver can leave its compiler running.
        return code, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def _wait(self, timeout: "float | None" = None) -> bool:
        """Waits for a signal, an order or output, and reads it. Returns False on a timeout."""
        governor = [] if self._quitting else [self._governor.fileno()]
        ready = select.select([self._signals, *governor, *self._pipes], [], [], timeout)[0]
        for descriptor in ready:
            try:
                data = os.read(descriptor, 1 << 16)
            except ConnectionError:
                data = b""
            if descriptor == self._signals:
                self._quitting |= any(number != signal.SIGCHLD for number in data)
            elif descriptor in governor:
                self._received += data
                self._quitting |= not data
            elif data:
                self._held[self._pipes[descriptor]] += data
            else:
                os.close(descriptor)
                del self._pipes[descriptor]
        if sum(map(len, self._held.values())) > _MOST_HELD_BYTES:
            self._holds_all = False
            self._release_output()
        return bool(ready)

    def _send(self, *message: "bytes | int") -> None:
        try:
            self._governor.sendall(encode(*message))
        except OSError:
            self._quitting = True

    def _release_output(self) -> None:
        for stream, held in self._held.items():
            while held:
                del held[: os.write(stream, held)]


def _signal_group(leader: int, number: int) -> None:
    try:
        os.killpg(leader, number)
    except OSError:
        return


def _govern(socket_path: str, command: tuple[str, ...]) -> "int | None":
    """Returns the exit code, or None if the command should simply run."""
    governor = _socket.socket(_socket.AF_UNIX)
    try:
        attach(governor, socket_path)
    except OSError:
        if os.environ.get(GOVERNOR_VARIABLE) != socket_path:
            return None  # It is a plain build.
        os.write(2, b"lce-build: the governor cannot be reached, so this job does not run\n")
        return INTERRUPTED
    return _Launcher(governor, command).serve()


def main(socket_path: str, *command: str) -> int:
    if is_repeatable(command) and (code := _govern(socket_path, command)) is not None:
        return code
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return os.execvp(command[0], command)


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # Skips the interpreter's shutdown, which takes milliseconds.
