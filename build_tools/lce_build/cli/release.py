"""`lce-build release` and `lce-build manifest`."""

import argparse
from contextlib import AbstractContextManager
from pathlib import Path

from lce_build.build.drivers.bazel_remote import LOCAL
from lce_build.build.options import BuildOptions
from lce_build.builders import artifacts_of
from lce_build.cli.options import (
    add_governor_arguments,
    add_remote_arguments,
    add_selection_arguments,
    options_of,
    remote_of,
)
from lce_build.cli.plan import add_config_argument
from lce_build.config.artifact import Kind
from lce_build.config.release_file import find_release_file
from lce_build.publish.manifest import assemble, remove_manifest
from lce_build.release.loop import Results, produce
from lce_build.release.selection import select
from lce_build.release.workspace import Workspace, open_workspace
from lce_build.system.console import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection_arguments(parser)
    add_config_argument(parser)
    add_governor_arguments(parser)
    add_remote_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    with _workspace(arguments.config, options_of(arguments).checkpoint) as workspace:
        plan = workspace.read_plan()
        artifacts = select(plan, arguments.target, arguments.only)
        options = options_of(arguments, plan.build.memory, plan.build.jobs)
        remove_manifest(plan.dist)
        results = produce(
            *(artifacts, plan, workspace, options, remote_of(arguments)),
            show=lambda results: show(_table(results, plan.dist)),
        )
        if not arguments.only and artifacts == artifacts_of(plan):
            # Again, since a version that only the backend knows is now in the wheels' names.
            assemble(workspace.read_plan(), lambda: _sdists_in(results))


def run_manifest(arguments: argparse.Namespace) -> None:
    with _workspace(arguments.config) as workspace:
        plan = workspace.read_plan()

        def build_sdists() -> dict[str, str]:
            sdists = select(plan, [], ["sdists"])
            return _sdists_in(
                produce(sdists, plan, workspace, BuildOptions(), LOCAL, lambda _: None)
            )

        assemble(plan, build_sdists)


def _workspace(
    config: Path | None, checkpoint: Path | None = None
) -> AbstractContextManager[Workspace]:
    config = config or find_release_file(Path.cwd())
    root = config.absolute().parent.resolve()
    return open_workspace(root, root / "dist", config, checkpoint)


def _sdists_in(results: Results) -> dict[str, str]:
    sdists = (pair for pair in results.items() if pair[0].kind is Kind.SDIST)
    return {artifact.folder: result.file for artifact, result in sdists if result}


def _table(results: Results, dist: Path) -> str:
    rows = [("File", "Bytes", "Verification")]
    for artifact, result in results.items():
        name = artifact.file or artifact.identifier
        if result is None:
            rows.append((name, "", "not finished"))
        elif result.failure:
            rows.append((name, "", f"FAILED: {result.failure.splitlines()[0]}"))
        elif result.method:
            rows.append((result.file, f"{(dist / result.file).stat().st_size:,}", result.method))
    names, sizes = (max(len(row[column]) for row in rows) for column in (0, 1))
    return "\n".join(f"{name:{names}}  {size:>{sizes}}  {how}" for name, size, how in rows)
