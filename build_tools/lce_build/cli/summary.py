"""`lce-build summary`."""

import argparse
from pathlib import Path

from lce_build.cli.plan import add_config_argument, plan_of
from lce_build.release.summary import summarize
from lce_build.system.console import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_argument(parser)
    parser.add_argument(
        "builds",
        nargs="*",
        type=Path,
        metavar="BUILD_FOLDER|RECORD.json",
        help="builds to summarize; default: your most recent one",
    )


def run(arguments: argparse.Namespace) -> None:
    show(summarize(plan_of(arguments).dist, arguments.builds))
