"""`lce-build compile`."""

import argparse

from lce_build.checkpoint.stage import staged
from lce_build.cli.options import add_governor_arguments, options_of
from lce_build.cli.plan import add_config_argument, plan_of
from lce_build.release.in_place import HOST, build_cmake


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        type=str.lower,
        default=HOST,
        help="platform to cross-compile for; default: host, which uses this machine's compiler",
    )
    add_config_argument(parser)
    add_governor_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    plan = plan_of(arguments)
    options = options_of(arguments, plan.build.memory, plan.build.jobs)
    name = plan.project_section.name if plan.project_section else ""
    with staged(options.checkpoint, options.time_limit, f"the release of '{name}'"):
        build_cmake(plan, options, arguments.target)
