"""Reads the limits of the cgroups above this process, in either version. It writes nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

_UNLIMITED = 2**62  # Version 1 spells "no limit" as a number above this.


@dataclass(frozen=True)
class MemoryLimit:
    file: Path
    limit: int
    used: int
    """Bytes in use, without the file cache, which the kernel gives back on demand."""


@dataclass(frozen=True)
class CpuQuota:
    file: Path
    cpus: float


def memory_limits(root: Path) -> Iterator[MemoryLimit]:
    for folder in _folders(root, "memory"):
        # Above memory.high nothing is killed, but a build crawls.
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limit = _numbers(folder / name)
            if limit and 0 < limit[0] < _UNLIMITED:
                yield MemoryLimit(folder / name, limit[0], _unreclaimable(folder))
        # In version 1, this shows the limit of a parent that a container cannot see.
        inherited = _statistics(folder).get("hierarchical_memory_limit", _UNLIMITED)
        if 0 < inherited < min([_UNLIMITED, *_numbers(folder / "memory.limit_in_bytes")]):
            yield MemoryLimit(folder / "memory.stat", inherited, _unreclaimable(folder))


def cpu_quotas(root: Path) -> Iterator[CpuQuota]:
    for folder in _folders(root, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            numbers = [number for name in names for number in _numbers(folder / name)]
            if len(numbers) == 2 and min(numbers) > 0:
                yield CpuQuota(folder / names[0], numbers[0] / numbers[1])


def _unreclaimable(folder: Path) -> int:
    usage = _numbers(folder / "memory.current") or _numbers(folder / "memory.usage_in_bytes")
    stat = _statistics(folder)
    cache = ("active_file", "inactive_file", "slab_reclaimable")
    reclaimable = sum(stat.get(f"total_{key}", stat.get(key, 0)) for key in cache)
    return max(0, sum(usage) - reclaimable)


def _statistics(folder: Path) -> dict[str, int]:
    pairs = re.findall(r"^(\w+) (\d+)$", _text(folder / "memory.stat"), re.MULTILINE)
    return {name: int(value) for name, value in pairs}


def _folders(root: Path, controller: str) -> Iterator[Path]:
    """Yields this process's cgroup and its visible parents, in the controller's hierarchies."""
    memberships = re.findall(
        r"^\d+:([^:\n]*):(.*)$", _text(root / "proc/self/cgroup"), re.MULTILINE
    )
    mounts = re.findall(
        r"^\S+ \S+ \S+ (\S+) (\S+) .*- (cgroup2?) \S+ (\S+)$",
        _text(root / "proc/self/mountinfo"),
        re.MULTILINE,
    )
    for mounted, mount_point, kind, options in mounts:
        wanted = "" if kind == "cgroup2" else controller
        if wanted and wanted not in options.split(","):
            continue
        top = root / _unescape(mount_point).lstrip("/")
        for controllers, group in memberships:
            if wanted in controllers.split(","):
                parts = _parts_below(PurePosixPath(group), _unescape(mounted))
                yield from (top.joinpath(*parts[:depth]) for depth in range(len(parts), -1, -1))


def _parts_below(group: PurePosixPath, mounted: str) -> tuple[str, ...]:
    """Returns the path from the mount to `group`. In a container it is often empty."""
    visible = group.is_relative_to(mounted) and ".." not in group.parts
    return group.relative_to(mounted).parts if visible else ()


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def _numbers(path: Path) -> list[int]:
    return [int(word) for word in _text(path).split() if re.fullmatch(r"-?[0-9]+", word)]


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""
