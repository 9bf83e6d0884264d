"""Keeps a child process from changing files outside some folders, with Linux's Landlock."""

import ctypes
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

# From linux/landlock.h and linux/prctl.h. The calls have the same numbers on every CPU.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH, _NO_NEW_PRIVILEGES = 1, 38
_WRITE = 1 << 1 | 1 << 14
_REMOVE = 1 << 4 | 1 << 5 | 1 << 13
_CREATE = sum(1 << bit for bit in range(6, 13))
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/shm", "/dev/stdout", "/dev/stderr")


@contextmanager
def confinement(own: Iterable[Path], shared: Iterable[Path]) -> Iterator[Callable[[], None]]:
    """Yields a `preexec_fn`. The child may change `own`, and write in `shared` but delete nothing.

    Nor can it gain privileges, as sudo would. Raises OSError on a Linux before 6.2.
    """
    library = ctypes.CDLL(None, use_errno=True)

    def call(function: Callable[..., int], *arguments: int | bytes) -> int:
        words = (ctypes.c_long(word) if isinstance(word, int) else word for word in arguments)
        if (result := function(*words)) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return result

    def confine() -> None:
        call(library.prctl, _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
        call(library.syscall, _RESTRICT_SELF, ruleset, 0)

    everything = _WRITE | _CREATE | _REMOVE
    rights = dict.fromkeys(shared, _WRITE | _CREATE)
    rights |= dict.fromkeys([*own, *map(Path, _DEVICES)], everything)
    ruleset = call(library.syscall, _CREATE_RULESET, struct.pack("=Q", everything), 8, 0)
    try:
        for path, allowed in rights.items():
            if path.is_dir() or path.is_file() or path.is_char_device():
                descriptor = os.open(path, os.O_PATH)
                rule = struct.pack("=Qi", allowed if path.is_dir() else _WRITE, descriptor)
                call(library.syscall, _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
                os.close(descriptor)
        yield confine
    finally:
        os.close(ruleset)
