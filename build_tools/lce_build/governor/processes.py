"""Measures process trees. On Linux it reads /proc itself, being far cheaper than psutil there."""

import os
import re
import signal
import sys
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from lce_build.governor.shared_servers import Member, shared_among

if sys.platform == "win32":
    from lce_build.system.job_object import OpenProcess

_HAS_PROC = sys.platform == "linux" and Path("/proc/thread-self/children").exists()
_SMALL_BYTES = 8 << 20
_STATUS = re.compile(rb"VmSize:\s*(\d+).*?VmRSS:\s*(\d+).*?RssFile:\s*(\d+)", re.DOTALL)


@dataclass
class Usage:
    pid: int
    parent: int
    size: int
    """The size of its address space."""
    private: int
    """Resident bytes that the kernel cannot get back by dropping file pages."""
    shared: int


def walk(root: int, prune: frozenset[int] = frozenset()) -> list[Usage]:
    """Measures `root` and its descendants, parents first, but not below the pids in `prune`."""
    tree = [Usage(root, 0, *_memory(root))]
    for parent in tree:
        for pid in [] if parent.pid in prune else _children(parent.pid):
            child = Usage(pid, parent.pid, *_memory(pid))
            if _shares_address_space(child, parent):
                child.private = 0
            tree.append(child)
    large = [usage for usage in tree if usage.private > _SMALL_BYTES]
    if _HAS_PROC and len(large) > 1:
        _divide_shared_pages(large)
    return tree


def own_pids(job: list[Usage]) -> list[int]:
    """Returns a job's pids, parents first, without the servers that other jobs share."""
    shared: set[int] = set()
    if sys.platform == "win32" and job:
        members = {usage.pid: Member(usage.parent, _name(usage.pid)) for usage in job}
        shared = shared_among(members, job[0].pid)
    return [usage.pid for usage in job if usage.pid not in shared]


def private_bytes(pid: int) -> int:
    return _memory(pid)[1]


def describe(pid: int) -> tuple[str, str, float]:
    """Returns the name, folder and CPU seconds of a process; empty if it has gone."""
    try:
        process = psutil.Process(pid)
        times = process.cpu_times()
        return process.name(), process.cwd(), times.user + times.system
    except (OSError, psutil.Error):
        return "", "", 0


def ancestors(pid: int) -> list[int]:
    """Returns the pids above `pid`, parent first, as far up as the governor."""
    found: list[int] = []
    with suppress(OSError, psutil.Error):
        while (pid := psutil.Process(pid).ppid()) not in (0, os.getpid(), *found):
            found.append(pid)
    return found


def is_alive(pid: int) -> bool:
    return _memory(pid)[0] > 0


def in_session(leader: int) -> list[int]:
    """Returns the live processes in `leader`'s session, orphans included."""
    members = []
    for pid in [] if sys.platform == "win32" else psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == leader and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                members.append(pid)
    return members


def terminate(pids: list[int]) -> None:
    _send(pids, signal.SIGTERM)


def kill(pids: list[int]) -> None:
    _send(pids, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)


def _send(pids: list[int], number: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def _memory(pid: int) -> tuple[int, int, int]:
    """Returns a process's virtual, private and shared bytes, or zeros if it has gone."""
    if _HAS_PROC:
        # Not statm, which files shared anonymous pages with those that the kernel can drop.
        found = _STATUS.search(_read(f"/proc/{pid}/status"))
        size, resident, shared = (int(kib) << 10 for kib in found.groups()) if found else (0, 0, 0)
    else:
        try:
            info = psutil.Process(pid).memory_info()
        except (OSError, psutil.Error):
            return 0, 0, 0
        if sys.platform == "win32":  # What runs out there is committed memory, resident or not.
            return info.vms, info.vms, 0
        size, resident, shared = info.vms, info.rss, getattr(info, "shared", 0)
    return size, resident - shared, shared


def _name(pid: int) -> str:
    """Returns a program's name as the Windows launcher finds it. psutil cannot under Wine."""
    if sys.platform == "win32":
        with suppress(OSError), closing(OpenProcess(pid)) as process:
            return process.program()
    return ""


def _command(pid: int) -> bytes:
    return _read(f"/proc/{pid}/cmdline")


def _shares_address_space(child: Usage, parent: Usage) -> bool:
    """Whether `child` came from vfork, as Java's do. A true fork has yet to map its files."""
    return (
        _HAS_PROC
        and min(child.private, parent.private) > _SMALL_BYTES
        and child.size == parent.size
        and child.shared >= parent.shared
        and _command(child.pid) == _command(parent.pid)
    )


def _divide_shared_pages(usages: list[Usage]) -> None:
    """Splits the pages that forks of one process share, so that they count once."""
    commands = [_command(usage.pid) for usage in usages]
    copies = Counter(commands)
    for usage, command in zip(usages, commands, strict=True):
        # This is slow, so only for those that may be forks.
        rollup = _read(f"/proc/{usage.pid}/smaps_rollup") if copies[command] > 1 else b""
        if shares := re.findall(rb"^Pss_(?:Anon|Shmem): *(\d+) kB", rollup, re.MULTILINE):
            usage.private = sum(map(int, shares)) << 10
    # One that has ended or started afresh meanwhile has left its share to the others.
    for usage in usages:
        usage.private = min(usage.private, private_bytes(usage.pid))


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
