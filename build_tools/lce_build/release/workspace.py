"""Opens a project for one run: takes the snapshot, and reads the plan from that."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lce_build.config.plan import Plan, PublishPlan
from lce_build.config.pyproject import named_project
from lce_build.config.release_file import read_plan, release_file_in
from lce_build.sources.snapshot import Snapshot, take_snapshot
from lce_build.system.cache import cache_entry
from lce_build.system.errors import UsageError
from lce_build.system.files import exclusive, fingerprint, remove_tree

REHEARSAL_FOLDER = "build/rehearsal"


@dataclass(frozen=True)
class Workspace:
    folder: Path
    """In the cache, and the same in every run, so that Bazel's server and histories carry over."""
    snapshot: Snapshot
    release_file: Path | None
    dist: Path

    def read_plan(self) -> Plan:
        root = self.snapshot.project
        if self.release_file is None:
            return Plan(root, self.dist, named_project(root, self.dist, PublishPlan.tag))
        try:
            return read_plan(self.release_file, root, self.dist)
        except UsageError as error:
            raise UsageError(f"{error}\nA file that git ignores is not part of a build.") from None


@contextmanager
def open_workspace(
    source: Path, dist: Path, config: Path | None = None, checkpoint: Path | None = None
) -> Iterator[Workspace]:
    """Opens a workspace on a snapshot of a project's folder or an sdist.

    Logs and failed builds stay until the project's next run.
    """
    config = config or (release_file_in(source) if source.is_dir() else None)
    if config and source.is_dir():
        read_plan(config, source, dist)  # First here, so that a mistake names the user's own file.
    folder = cache_entry("releases", fingerprint(source), checkout=source)
    sources, rehearsal = folder / "sources", source / REHEARSAL_FOLDER
    outputs = [dist, source / "dist", rehearsal, rehearsal.with_suffix(".lock"), checkpoint]
    with exclusive(folder):
        sources.mkdir(parents=True, exist_ok=True)
        _empty(folder, sources)
        try:
            snapshot = take_snapshot(source, sources, [*filter(None, outputs)])
            if config is None:
                config = release_file_in(snapshot.project)
            elif config.parent.resolve() == source and (snapshot.project / config.name).exists():
                config = snapshot.project / config.name
            yield Workspace(folder, snapshot, config, dist)
        finally:
            _empty(sources, sources)


def _empty(folder: Path, sources: Path) -> None:
    """Removes all that `folder` holds but `sources` itself, where Bazel's server runs."""
    for path in {*folder.iterdir(), *sources.iterdir()} - {sources}:
        if not path.is_symlink() and path.is_dir():
            remove_tree(path)
        else:
            path.unlink()
