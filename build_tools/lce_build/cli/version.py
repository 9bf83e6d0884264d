"""`lce-build version`."""

import argparse
from datetime import datetime, timezone

from packaging.version import Version

from lce_build.cli.plan import add_config_argument, plan_of
from lce_build.config.plan import Plan
from lce_build.publish.history import head_time_and_commit
from lce_build.system.console import show
from lce_build.system.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_argument(parser)
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--expect-tag", metavar="TAG", help="fail unless TAG matches the project's version"
    )
    action.add_argument(
        "--set-dev",
        action="store_true",
        help="write a development version, made from the commit's time and hash, into the sources",
    )


def run(arguments: argparse.Namespace) -> None:
    plan = plan_of(arguments)
    version, source = plan.project.version, plan.project.version_source
    if arguments.expect_tag not in (None, plan.tag):
        raise UsageError(
            f"the tag is {arguments.expect_tag}, but {source.file} gives the version {version}, "
            f"whose tag is {plan.tag}. Correct one of them."
        )
    if arguments.set_dev:
        version = _dev_version(plan)
        source.write(version)
    show(version)


def _dev_version(plan: Plan) -> str:
    """Depends on the commit alone, so every job of a run finds the same one."""
    seconds, commit = head_time_and_commit(plan.root)
    base = Version(plan.project.version).public.partition(".dev")[0]
    return f"{base}.dev{datetime.fromtimestamp(seconds, timezone.utc):%Y%m%d%H%M%S}+g{commit[:10]}"
