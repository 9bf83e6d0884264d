"""Measures process trees. On Linux it reads /proc itself, being far cheaper than psutil there."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_HAS_PROC = sys.platform == "linux" and Path("/proc/thread-self/children").exists()
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE") if sys.platform == "linux" else 0


@dataclass(frozen=True)
class Usage:
    pid: int
    parent: int
    private: int
    """Resident bytes that the kernel cannot get back by dropping file pages."""
    shared: int


def walk(root: int, prune: frozenset[int] = frozenset()) -> Iterator[Usage]:
    """`root` and its descendants, parents first, without looking below the pids in `prune`."""
    pending = [(root, 0, 0)]
    while pending:
        pid, parent, parent_size = pending.pop()
        size, private, shared = _memory(pid)
        # Between fork and exec, a child seems to hold all of its parent's memory.
        yield Usage(
            pid, parent, 0 if size == parent_size and _is_copy(pid, parent) else private, shared
        )
        if pid not in prune:
            pending += [(child, pid, size) for child in _children(pid)]


def private_bytes(pid: int) -> int:
    return _memory(pid)[1]


def describe(pid: int) -> tuple[str, str, float]:
    """The name, folder and CPU seconds of a process; empty if it has gone."""
    try:
        process = psutil.Process(pid)
        times = process.cpu_times()
        return process.name(), process.cwd(), times.user + times.system
    except psutil.Error:
        return "", "", 0


def send(pids: list[int], number: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def _memory(pid: int) -> tuple[int, int, int]:
    """Its address space, and its private and shared resident bytes. Zeros if it has gone."""
    if _HAS_PROC:
        pages = _read(f"/proc/{pid}/statm").split()[:3] or [b"0"] * 3
        size, resident, shared = (int(count) * _PAGE_BYTES for count in pages)
    else:
        try:
            info = psutil.Process(pid).memory_info()
        except psutil.Error:
            return 0, 0, 0
        size, resident, shared = info.vms, info.rss, getattr(info, "shared", 0)
    return size, resident - shared, shared


def _is_copy(pid: int, parent: int) -> bool:
    return _HAS_PROC and _read(f"/proc/{pid}/cmdline") == _read(f"/proc/{parent}/cmdline")


def _children(pid: int) -> list[int]:
    try:
        if not _HAS_PROC:
            return [child.pid for child in psutil.Process(pid).children()]
        threads = os.listdir(f"/proc/{pid}/task")
    except (OSError, psutil.Error):
        return []
    lists = (_read(f"/proc/{pid}/task/{thread}/children") for thread in threads)
    return [int(child) for children in lists for child in children.split()]


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""
