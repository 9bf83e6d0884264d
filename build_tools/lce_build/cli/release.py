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
from lce_build.config.artifact import Artifact, Kind
from lce_build.config.release_file import find_release_file
from lce_build.publish.manifest import assemble, remove_manifest
from lce_build.release.loop import Results, produce
from lce_build.release.selection import select, split_by_machine
from lce_build.release.workspace import Workspace, open_workspace
from lce_build.system.console import say, show
from lce_build.system.errors import BuildError, UsageError
from lce_build.wheels.assignment import omissions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_selection_arguments(parser)
    parser.add_argument(
        "--cibuildwheel",
        choices=["only", "skip"],
        help="build only the wheels that are cibuildwheel's, or all files but those; default: "
        "include those that are for this machine",
    )
    add_config_argument(parser)
    add_governor_arguments(parser)
    add_remote_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    with _workspace(arguments.config, options_of(arguments).checkpoint) as workspace:
        plan = workspace.read_plan()
        selected = select(plan, arguments.target, arguments.only)
        artifacts, foreign = split_by_machine(selected, arguments.cibuildwheel)
        if selected and not artifacts:
            raise UsageError(
                _elsewhere(foreign)
                if foreign
                else "--cibuildwheel leaves nothing to build. `lce-build plan` shows the builders."
            )
        is_whole = not (arguments.only or arguments.cibuildwheel) and selected == artifacts_of(plan)
        if any(artifact.python for artifact in selected):
            for line in omissions(plan):
                say(f"The release leaves out {line}.")
        if foreign:
            say(f"warning: {_elsewhere(foreign)}")
        options = options_of(arguments, plan.build.memory, plan.build.jobs)
        remove_manifest(plan.dist)
        results = produce(
            *(artifacts, plan, workspace, options, remote_of(arguments)),
            show=lambda results: show(_table(results, foreign, plan.dist)),
        )
        if is_whole and foreign:
            raise BuildError(f"{plan.dist} is not a whole release, as {_elsewhere(foreign)}")
        if is_whole:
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


def _elsewhere(foreign: list[Artifact]) -> str:
    targets = ", ".join(dict.fromkeys(artifact.target.name for artifact in foreign))
    return (
        f"cibuildwheel must build wheels for {targets} on such a machine, which on Linux needs "
        "Docker. The workflow does that. Or run `lce-build release --cibuildwheel only --target T` "
        "there, merge the dist/ folders, and run `lce-build manifest`. To build what this machine "
        "can by itself, use `lce-build wheel`, or set `wheels.builder: backend` in release.yaml."
    )


def _table(results: Results, foreign: list[Artifact], dist: Path) -> str:
    rows = [("File", "Bytes", "Verification")]
    for artifact, result in results.items():
        name = artifact.file or artifact.identifier
        if result is None:
            rows.append((name, "", "not finished"))
        elif result.failure:
            rows.append((name, "", f"FAILED: {result.failure.splitlines()[0]}"))
        elif result.method:
            rows.append((result.file, f"{(dist / result.file).stat().st_size:,}", result.method))
        elif not result.file and result.notes:
            rows.append((name, "", result.notes[0]))
    rows += [(each.identifier, "", "not built: it needs another machine") for each in foreign]
    names, sizes = (max(len(row[column]) for row in rows) for column in (0, 1))
    return "\n".join(f"{name:{names}}  {size:>{sizes}}  {how}" for name, size, how in rows)
