"""Runs a command, and notes each file that it looks for: `python tracer.py REPORT COMMAND...`.

Linux shows it each system call that names a file, before making it (seccomp_unotify(2)). That needs
no privilege, and unlike LD_PRELOAD it also sees static programs. It starts once for every job of a
stage, so it imports little.

REPORT gets, marshalled, whether nothing escaped notice, and for each path what was done with it and
its `signature` beforehand.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` would import enum.
import _socket
import ctypes
import marshal
import os
import select
import stat
import struct
import sys

LOOKED, READ, RAN, LISTED, WROTE, APPENDED, MADE_FOLDER = (1 << bit for bit in range(7))

_OPEN, _OPEN_HOW, _CONNECT, _OPAQUE = -1, -2, -3, -4
# A call's numbers on x86-64 and AArch64, what it does, and which of its arguments are a folder and
# a path. A second row is for a second path.
_CALLS = (
    (2, None, _OPEN, None, 0),  # open
    (257, 56, _OPEN, 0, 1),  # openat
    (437, 437, _OPEN_HOW, 0, 1),  # openat2
    *((number, None, LOOKED, None, 0) for number in (4, 6, 21, 89)),  # (l)stat, access, readlink
    (262, 79, LOOKED, 0, 1),  # newfstatat
    (332, 291, LOOKED, 0, 1),  # statx
    (269, 48, LOOKED, 0, 1),  # faccessat
    (439, 439, LOOKED, 0, 1),  # faccessat2
    (267, 78, LOOKED, 0, 1),  # readlinkat
    (80, 49, LOOKED, None, 0),  # chdir
    (59, 221, READ | RAN, None, 0),  # execve
    (322, 281, READ | RAN, 0, 1),  # execveat
    (78, None, LISTED, 0, None),  # getdents
    (217, 61, LISTED, 0, None),  # getdents64
    (85, None, WROTE, None, 0),  # creat
    (87, None, WROTE, None, 0),  # unlink
    (84, None, WROTE, None, 0),  # rmdir
    (263, 35, WROTE, 0, 1),  # unlinkat
    (76, 45, READ | WROTE, None, 0),  # truncate
    (90, None, READ | WROTE, None, 0),  # chmod
    (268, 53, READ | WROTE, 0, 1),  # fchmodat
    (83, None, MADE_FOLDER, None, 0),  # mkdir
    (258, 34, MADE_FOLDER, 0, 1),  # mkdirat
    (88, None, WROTE, None, 1),  # symlink
    (266, 36, WROTE, 1, 2),  # symlinkat
    *((82, None, does, None, at) for at, does in enumerate([READ | WROTE, WROTE])),  # rename
    *((86, None, does, None, at) for at, does in enumerate([READ, WROTE])),  # link
    *((*pair, READ | WROTE, 0, 1) for pair in ((264, 38), (316, 276))),  # renameat, renameat2
    *((*pair, WROTE, 2, 3) for pair in ((264, 38), (316, 276), (265, 37))),  # The same, and linkat
    (265, 37, READ, 0, 1),
    (42, 203, _CONNECT, None, 1),  # connect: a server may do the work, as sccache's does.
    (425, 425, _OPAQUE, None, None),  # io_uring_setup
)
# Its column above, its name in a filter, and the number of seccomp().
_MACHINES = {"x86_64": (0, 0xC000003E, 317), "aarch64": (1, 0xC00000B7, 277)}
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_NOTICE, _CONTINUE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
_AT_FDCWD = 2**32 - 100
_LONGEST_PATH = 4096

_libc = ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None


def signature(path: "bytes | str") -> "tuple[int, ...] | None":
    """Returns a file's inode, size and date; () for a folder; None if there is nothing."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    is_folder = stat.S_ISDIR(status.st_mode)
    return () if is_folder else (status.st_ino, status.st_size, status.st_mtime_ns)


def _install_filter(numbers: list[int], architecture: int, seccomp: int) -> int:
    """Returns the file from which to read this process's calls, and those of all it starts."""
    assert _libc
    load, if_equal, finish, count = 0x20, 0x15, 0x06, len(numbers)
    code = [(load, 0, 0, 4), (if_equal, 0, count + 2, architecture), (load, 0, 0, 0)]
    code += [(if_equal, count - index, 0, number) for index, number in enumerate(numbers)]
    code += [(finish, 0, 0, 0x7FFF0000), (finish, 0, 0, 0x7FC00000)]  # Allow, or notify.
    buffer = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in code))
    program = struct.pack("HP", len(code), ctypes.addressof(buffer))
    _libc.prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0)))  # PR_SET_NO_NEW_PRIVS
    # NEW_LISTENER and SPEC_ALLOW, and from Linux 5.19 on WAIT_KILLABLE_RECV.
    for flags in (8 | 4 | 32, 8 | 4):
        if (listener := int(_libc.syscall(seccomp, 1, flags, program))) >= 0:
            break
    return listener


class _Tracer:
    def __init__(self) -> None:
        column, self.architecture, self.seccomp = _MACHINES[os.uname().machine]
        self.calls: dict[int, list[tuple[int, int | None, int | None]]] = {}
        for row in _CALLS:
            if (number := row[column]) is not None:
                self.calls.setdefault(number, []).append(row[2:])
        self.is_whole = True
        self.seen: dict[bytes, tuple[int, tuple[int, ...] | None]] = {}

    def serve(self, listener: int, *until: int) -> None:
        """Records system calls until a file in `until` is readable, or no process is left."""
        assert _libc
        waiting = select.poll()
        for file in (listener, *until):
            waiting.register(file, select.POLLIN)
        receive, send = ctypes.c_ulong(_RECEIVE), ctypes.c_ulong(_SEND)
        while waiting.poll() == [(listener, select.POLLIN)]:
            notice = ctypes.create_string_buffer(_NOTICE.size)
            if _libc.ioctl(listener, receive, notice) == 0:  # Or its process was killed.
                key, pid, _, number, architecture, _, *arguments = _NOTICE.unpack(notice)
                try:
                    for row in self.calls[number] if architecture == self.architecture else ():
                        self._note(pid, arguments, *row)
                    self.is_whole &= architecture == self.architecture
                except OSError:
                    self.is_whole = False
                _libc.ioctl(listener, send, _CONTINUE.pack(key, 0, 0, 1))

    def _note(
        self, pid: int, arguments: list[int], does: int, folder: "int | None", name: "int | None"
    ) -> None:
        if does == _OPAQUE or (name is not None and not arguments[name]):
            self.is_whole &= does != _OPAQUE
            return
        path = b"" if name is None else _memory(pid, arguments[name], _LONGEST_PATH)
        if does == _CONNECT:
            server = path[2:].partition(b"\0")[0]
            is_local = int.from_bytes(path[:2], sys.byteorder) == _socket.AF_UNIX and bool(server)
            self.is_whole &= is_local and (b"/nscd/" in server or not os.path.exists(server))
            return
        path = path.partition(b"\0")[0]
        if does == LOOKED and not path:
            return  # Only fstat().
        if does in (_OPEN, _OPEN_HOW):
            flags = arguments[(name or 0) + 1]
            how = (
                int.from_bytes(_memory(pid, flags, 8), sys.byteorder)
                if does == _OPEN_HOW
                else flags
            )
            does = _meaning_of(how)
        if not path.startswith(b"/"):
            file = _AT_FDCWD if folder is None else arguments[folder] % 2**32
            link = b"cwd" if file == _AT_FDCWD else b"fd/%d" % file
            start = os.readlink(b"/proc/%d/%b" % (pid, link))
            path = b"%b/%b" % (start, path) if path else start
        done, before = self.seen.get(path) or (0, signature(path))
        # What it reads of its own writing is no input.
        self.seen[path] = done | (does & ~READ if done & WROTE else does), before


def _meaning_of(flags: int) -> int:
    if sys.platform != "linux" or flags & (os.O_PATH | os.O_DIRECTORY):
        return LOOKED
    if flags & os.O_APPEND:
        return APPENDED
    if flags & os.O_TRUNC:
        return WROTE
    return READ | WROTE if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) else READ


def _memory(pid: int, address: int, size: int) -> bytes:
    file = os.open(b"/proc/%d/mem" % pid, os.O_RDONLY)
    try:
        return os.pread(file, size, address)
    finally:
        os.close(file)


def _start(tracer: _Tracer, command: tuple[str, ...]) -> tuple[int, int]:
    """Returns the command's pid and the listener, which is -1 if the system refused one."""
    ours, theirs = _socket.socketpair()
    if (pid := os.fork()) == 0:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        listener = _install_filter(list(tracer.calls), tracer.architecture, tracer.seccomp)
        files = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))]
        theirs.sendmsg([b"."], files if listener >= 0 else [])
        try:
            os.execvp(command[0], command)
        except OSError as error:
            os.write(2, os.fsencode(f"{command[0]}: {error.strerror}\n"))
            os._exit(127)
    theirs.close()
    _, received, _, _ = ours.recvmsg(1, _socket.CMSG_SPACE(4))
    ours.close()
    return pid, struct.unpack("i", received[0][2][:4])[0] if received else -1


def main(report: str, *command: str) -> int:
    assert sys.platform == "linux" and _libc
    tracer = _Tracer()
    pid, listener = _start(tracer, command)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # The command still needs answers, to tidy up.
    if listener >= 0:
        _libc.ioctl(listener, ctypes.c_ulong(_SET_FLAGS), 1)  # Faster wake-ups, from Linux 6.6 on.
        tracer.serve(listener, _libc.syscall(434, pid, 0))  # pidfd_open
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    tracer.is_whole &= listener >= 0
    if listener >= 0 and _is_in_use(listener):
        # Without answers, each call of a daemon that the command has left would fail.
        tracer.is_whole = False
        if os.fork() == 0:
            os.setsid()
            os.closerange(0, listener)
            tracer.serve(listener)
            return 0
    with open(report, "wb") as file:
        marshal.dump((tracer.is_whole, tracer.seen), file)
    return code if code >= 0 else 128 - code


def _is_in_use(listener: int) -> bool:
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    return waiting.poll(0) != [(listener, select.POLLHUP)]


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
