"""`lce-build rehearse`."""

import argparse
from pathlib import Path

from lce_build.config.release_file import find_release_file, read_plan
from lce_build.rehearsal.origin import Scope
from lce_build.rehearsal.rehearse import rehearse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--test-release",
        action="store_true",
        help="rehearse a run that is started by hand, instead of by a tag",
    )
    parser.add_argument(
        "--target",
        type=str.lower,
        action="append",
        default=[],
        help="platform to build, such as linux-x86_64; repeatable; default: all",
    )
    parser.add_argument(
        "--only", type=str.lower, choices=["wheels"], help="leave out standalone programs"
    )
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
    scope = Scope(tuple(arguments.target), bool(arguments.only), arguments.stage_limit)
    plan = read_plan(find_release_file(Path.cwd()))
    rehearse(plan, scope, tag=not arguments.test_release, cold=arguments.cold)
