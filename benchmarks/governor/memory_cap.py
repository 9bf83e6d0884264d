"""Plays the kernel's out-of-memory killer for one command, with no cgroup and no privilege."""

import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_LOOK_SECONDS = 0.01
_SEARCH_SECONDS = 0.1


@dataclass(frozen=True)
class CappedRun:
    exit_code: int
    seconds: float
    peak_bytes: int
    kills: int


def run_capped(
    command: Sequence[str | Path],
    cap_bytes: float,
    log: Path,
    *,
    env: Mapping[str, str] | None = None,
    pid_file: Path | None = None,
    cwd: Path | None = None,
) -> CappedRun:
    """Kills the largest process whenever the command and its server together pass the cap."""
    start = time.monotonic()
    killed: set[psutil.Process] = set()
    peak = 0
    with (
        log.open("wb") as file,
        subprocess.Popen(command, stdout=file, stderr=file, env=env, cwd=cwd) as child,
    ):
        tree = _tree_finder(child.pid, pid_file)
        while child.poll() is None:
            sizes = {process: _private_bytes(process) for process in tree() - killed}
            peak = max(peak, sum(sizes.values()))
            if sum(sizes.values()) > cap_bytes:
                largest = max(sizes, key=sizes.__getitem__)
                with suppress(psutil.Error):
                    largest.kill()
                    killed.add(largest)
            time.sleep(_LOOK_SECONDS)
    return CappedRun(child.returncode, time.monotonic() - start, peak, len(killed))


def _tree_finder(pid: int, pid_file: Path | None) -> Callable[[], set[psutil.Process]]:
    """Searching is slow, and would take CPU from the build, so its result is kept for a while."""
    roots = {psutil.Process(pid)}
    found: set[psutil.Process] = set()
    next_search = 0.0

    def tree() -> set[psutil.Process]:
        nonlocal found, next_search
        if time.monotonic() >= next_search:
            next_search = time.monotonic() + _SEARCH_SECONDS
            with suppress(OSError, ValueError, psutil.Error):
                roots.update([psutil.Process(int(pid_file.read_bytes()))] if pid_file else [])
            with suppress(psutil.Error):
                running = filter(psutil.Process.is_running, roots)
                below = [child for root in running for child in root.children(recursive=True)]
                # Until it execs, a child of Bazel's server shares the server's memory.
                found = {*roots, *(child for child in below if child.name() != "java")}
        return found

    return tree


def _private_bytes(process: psutil.Process) -> int:
    try:
        info = process.memory_info()
    except psutil.Error:
        return 0
    return int(info.rss - info.shared)
