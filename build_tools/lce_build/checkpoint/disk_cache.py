"""Carries Bazel's disk cache in a checkpoint. Bazel itself looks actions up in it by content."""

from collections.abc import Callable
from pathlib import Path

from lce_build.checkpoint.store import Checkpoint, Member

_ACTIONS, _OUTPUTS = "ac", "cas"


class DiskCache:
    def __init__(self, checkpoint: Checkpoint, folder: Path, added: Callable[[], None]) -> None:
        self._checkpoint = checkpoint
        self._folder = folder
        self._added = added
        self.new_actions = 0

    def restore(self) -> None:
        for name, stored in self._checkpoint.disk_cache.items():
            if not (self._folder / name).exists():
                self._checkpoint.extract(Member(stored), self._folder / name)

    def save(self) -> None:
        """Adds the cache's new files to the checkpoint, each action after its outputs."""
        actions = self._unsaved(_ACTIONS)
        for name in [*self._unsaved(_OUTPUTS), *actions]:
            self._checkpoint.disk_cache[name] = self._checkpoint.add_file(self._folder / name)
        for _ in actions:
            self.new_actions += 1
            self._added()

    def _unsaved(self, part: str) -> list[str]:
        # Hash functions other than SHA-256 have a folder of their own.
        paths = [*self._folder.glob(f"{part}/*/*"), *self._folder.glob(f"*/{part}/*/*")]
        names = (path.relative_to(self._folder).as_posix() for path in paths)
        return [name for name in names if name not in self._checkpoint.disk_cache]
