"""`lce-build rehearse`."""

import argparse
from pathlib import Path

from lce_build.cli.options import add_selection_arguments
from lce_build.config.release_file import find_release_file, read_plan
from lce_build.rehearsal.origin import Scope
from lce_build.rehearsal.rehearse import rehearse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    event = parser.add_mutually_exclusive_group()
    for flag, name, cause in [
        ("--test-release", "workflow_dispatch", "by hand"),
        ("--pull-request", "pull_request", "by a pull request"),
    ]:
        event.add_argument(
            flag,
            dest="event",
            action="store_const",
            const=name,
            help=f"rehearse a run that is started {cause}, instead of by a tag",
        )
    add_selection_arguments(parser)
    parser.add_argument(
        "--stage-limit",
        metavar="DURATION",
        help="time limit for each stage, such as 2m; default: from release.yaml",
    )
    parser.add_argument(
        "--cold",
        action="store_true",
        help="start without this machine's cached tools and objects, to test the workflow's caches",
    )


def run(arguments: argparse.Namespace) -> None:
    scope = Scope(tuple(arguments.target), tuple(arguments.only), arguments.stage_limit)
    plan = read_plan(find_release_file(Path.cwd()))
    rehearse(plan, scope, event=arguments.event or "push", cold=arguments.cold)
