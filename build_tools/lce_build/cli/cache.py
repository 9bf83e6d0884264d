"""`lce-build cache`, and the pruning that follows other commands."""

import argparse
import os
import stat
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import lce_build
from lce_build.system import pruning
from lce_build.system.cache import CACHE_VARIABLE, cache_folder
from lce_build.system.console import say, show, step
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.files import is_link
from lce_build.system.process_tree import ProcessTree
from lce_build.system.units import MIB, format_size


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prune",
        action="store_true",
        help="first remove what has gone unused, the build folders of checkouts that are gone, "
        "and the temporary folders of killed builds; what is in use stays",
    )
    parser.add_argument(
        "--unused-days",
        type=_days,
        metavar="N",
        help=f"with --prune, the days after which a thing counts as unused, or 0 for all that is "
        f"not in use; default: {pruning.IDLE_DAYS}",
    )


def _days(text: str) -> int:
    if not (text.isdecimal() and len(text) < 6):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of days, such as 0 or 7")
    return int(text)


def run(args: argparse.Namespace) -> int:
    if args.prune:
        _prune(pruning.IDLE_DAYS if args.unused_days is None else args.unused_days)
    elif args.unused_days is not None:
        raise UsageError("--unused-days says what to prune. Add --prune.")
    with step("Measuring the cache"):
        table = _table()
    show(f"{cache_folder('')}\n{table}")
    return 0


def prune_in_background() -> None:
    """Starts `lce-build cache --prune` if it is due, and does not wait for it."""
    with suppress(OSError, BuildError):  # The command's own result stands.
        if pruning.is_pruning_due():
            ProcessTree(
                [sys.executable, "-m", "lce_build", "cache", "--prune"],
                cwd=Path(lce_build.__file__).parents[1],
                env={**os.environ, CACHE_VARIABLE: str(cache_folder(""))},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )


def _prune(idle_days: int) -> None:
    errors = []
    with step("Pruning the cache"):
        for folder, error in pruning.prune(idle_days):
            say(f"Cannot remove {folder}: {error}" if error else f"Removed {folder}")
            errors.append(error)
    if any(errors):
        raise BuildError("some folders could not be removed. Check their owner and permissions.")
    if not errors:
        say("Nothing to remove.")


def _table() -> str:
    rows, total, counted = [("KIND", "SIZE", "LAST USE", "PRUNING")], 0, set[tuple[int, int]]()
    abandoned = pruning.abandoned_folders()
    left_behind, killed = _measure(abandoned, counted)  # First, since some lie in the cache.
    for kind in pruning.kinds():
        size, written = _measure([kind], counted)
        uses = pruning.last_uses(kind)
        tracked = sum(entry.is_dir() for entry in uses)
        policy = f"{tracked} can go once unused" if tracked else "kept"
        rows.append((kind.name, _size(size), _age(max([written, *uses.values()])), policy))
        total += size
    if abandoned:
        policy = f"{len(abandoned)} can go now"
        rows.append(("killed builds", _size(left_behind), _age(killed), policy))
    rows.append(("total", _size(total + left_behind), "", ""))
    width = max(len(row[0]) for row in rows)
    return "\n".join(
        f"{name:{width}}  {amount:>9}  {age:14}  {note}".rstrip()
        for name, amount, age, note in rows
    )


def _measure(folders: Iterable[Path], counted: set[tuple[int, int]]) -> tuple[int, float]:
    """Returns the size of the files that are not `counted` yet, and the time of the last write."""
    size, written = 0, 0.0
    for status in (status for folder in folders for status in _files_in(folder)):
        if (identity := (status.st_dev, status.st_ino)) not in counted:
            counted.add(identity)
            size += status.st_size
        if written < status.st_mtime <= time.time():  # Bazel dates its own files years ahead.
            written = status.st_mtime
    return size, written


def _files_in(path: Path) -> Iterator[os.stat_result]:
    with suppress(OSError):  # A build may be at work there.
        if is_link(status := path.lstat()):
            return
        if stat.S_ISDIR(status.st_mode):
            for child in path.iterdir():
                yield from _files_in(child)
        else:
            yield status


def _size(size: int) -> str:
    return format_size(size) if size >= MIB else f"{-(-size // 1024)} KiB"


def _age(moment: float) -> str:
    if not moment:
        return "unknown"
    days = int(max(0, time.time() - moment) // pruning.DAY_SECONDS)
    return {0: "within a day", 1: "1 day ago"}.get(days, f"{days} days ago")
