"""Removes from the cache what has gone unused, and the temporary folders of killed builds.

Only an entry with a record of use is ever removed. See `cache_entry` in cache.py.
"""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from lce_build.system.cache import CHECKOUT_SUFFIX, USE_SUFFIX, cache_folder
from lce_build.system.console import say
from lce_build.system.files import (
    LOCK_SUFFIX,
    beside,
    exclusive,
    is_link,
    remove_tree,
    subfolders,
    try_lock,
)
from lce_build.system.scratch import (
    abandoned_scratch_folders,
    remove_scratch_folder,
    scratch_folder,
    scratch_parent,
)

DAY_SECONDS = 24 * 3600
IDLE_DAYS = 30
_STAMP = "last-pruned"


def kinds() -> list[Path]:
    """The cache's folders. A link is left out, since it leads to a part of another cache."""
    return subfolders(cache_folder(""))


def last_uses(kind: Path) -> dict[Path, float]:
    """When each entry of `kind` that has a record was last used."""
    uses = {}
    for record in sorted(kind.glob(f"?*{USE_SUFFIX}")):
        with suppress(FileNotFoundError):
            if stat.S_ISREG((status := record.lstat()).st_mode):
                uses[record.with_suffix("")] = status.st_mtime
    return uses


def abandoned_folders() -> list[Path]:
    """The temporary folders of killed builds, in the cache and outside it."""
    parents = [scratch_parent(), *kinds()]
    return [folder for parent in parents for folder in abandoned_scratch_folders(parent)]


def is_pruning_due() -> bool:
    """Whether there is something to prune. It looks only once a day, and otherwise says no."""
    stamp = cache_folder("") / _STAMP
    with suppress(FileNotFoundError):
        if abs(time.time() - stamp.stat().st_mtime) < DAY_SECONDS:
            return False
    stamp.touch()
    return bool(_stale_entries(time.time() - IDLE_DAYS * DAY_SECONDS) or abandoned_folders())


def prune(idle_days: float) -> Iterator[tuple[Path, OSError | None]]:
    """Removes what is stale and not in use. Yields each folder, and the error if it failed."""
    used_since = time.time() - idle_days * DAY_SECONDS
    with exclusive(cache_folder("") / _STAMP):
        for folder in abandoned_folders():
            try:
                remove_scratch_folder(folder)
                yield folder, None
            except OSError as error:
                yield folder, error
        tried: set[Path] = set()
        # Again and again, since an entry may be the checkout of another.
        while stale := [entry for entry in _stale_entries(used_since) if entry not in tried]:
            tried.update(stale)
            for entry in stale:
                try:
                    if _remove_entry(entry, used_since):
                        yield entry, None
                except OSError as error:
                    yield entry, error


def _stale_entries(used_since: float) -> list[Path]:
    return [entry for kind in kinds() for entry in last_uses(kind) if _is_stale(entry, used_since)]


def _is_stale(entry: Path, used_since: float) -> bool:
    with suppress(OSError):
        if beside(entry, USE_SUFFIX).stat().st_mtime < used_since:
            return True
        return not Path(os.fsdecode(beside(entry, CHECKOUT_SUFFIX).read_bytes())).exists()
    return False


def _remove_entry(entry: Path, used_since: float) -> bool:
    """Returns whether it removed a folder. An entry that is in use stays."""
    # The entry moves here first, so that it is never seen half removed, even after a kill.
    with scratch_folder(entry.parent) as trash:
        with ExitStack() as locks:
            for suffix in (USE_SUFFIX, LOCK_SUFFIX):
                if (lock := try_lock(beside(entry, suffix))) is None:
                    say(f"Kept {entry}, which is in use")
                    return False
                locks.enter_context(lock)
            if not _is_stale(entry, used_since):
                return False
            if exists := entry.is_dir() and not is_link(entry.lstat()):
                _stop_bazel_server(entry)
                entry.rename(trash / "entry")
            _remove_companions(entry, locks)
        if exists:
            remove_tree(trash / "entry")
    return exists


def _remove_companions(entry: Path, locks: ExitStack) -> None:
    """Removes the files named ENTRY.SUFFIX, such as a Bazel rc file, and last of all the record."""
    own_locks = [beside(entry, LOCK_SUFFIX), beside(entry, USE_SUFFIX)]
    for path in entry.parent.iterdir():
        if path.suffix and path.stem == entry.name and path not in own_locks and path.is_file():
            path.unlink()
    if os.name == "nt":
        locks.close()  # Windows removes no open file, which also protects one opened meanwhile.
    for path in own_locks:
        with suppress(PermissionError):
            path.unlink()


def _stop_bazel_server(entry: Path) -> None:
    """A server idles for hours after its last build, and would write in its output base again."""
    with suppress(OSError, ValueError, psutil.Error):
        server = psutil.Process(int((entry / "server" / "server.pid.txt").read_text()))
        if f"--output_base={entry}" in server.cmdline():  # Or else its pid is now another's.
            server.kill()
