"""`lce-build verify-musl`."""

import argparse
from pathlib import Path

from lce_build.cli.plan import add_config_argument
from lce_build.config.release_file import find_release_file, read_plan
from lce_build.release.musl_container import verify_in_container


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target", required=True, type=str.lower, help="platform, such as musllinux-x86_64"
    )
    add_config_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    release_file = arguments.config or find_release_file(Path.cwd())
    plan = read_plan(release_file)
    verify_in_container(plan, release_file, plan.target(arguments.target))
