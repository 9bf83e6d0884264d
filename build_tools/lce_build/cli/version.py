"""`lce-build version`."""

import argparse
from datetime import datetime, timezone

from packaging.version import Version

from lce_build.cli.plan import add_config_argument, plan_of
from lce_build.config.plan import Plan
from lce_build.config.version_source import Unstated
from lce_build.publish.history import head_time_and_commit
from lce_build.system.console import say, show
from lce_build.system.errors import BuildError, UsageError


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
    if tag := arguments.expect_tag:
        origin = str(source.file)
        # Otherwise the version would come from the tag itself, which is always right.
        if isinstance(source, Unstated) and (built := _backend_version(plan)):
            origin = "the build backend"
            version = version if Version(version) == Version(built) else built
        if tag != (right := plan.publish.tag.format(version=version)):
            raise UsageError(
                f"the tag is {tag}, but {origin} gives the version {version}, whose tag is "
                f"{right}. Correct one of them."
            )
    if arguments.set_dev:
        version = _dev_version(plan)
        source.write(version)
    show(version)


def _backend_version(plan: Plan) -> str | None:
    from lce_build.release.workspace import open_workspace
    from lce_build.wheels.metadata import backend_metadata

    if not any((plan.root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        return None
    with open_workspace(plan.root, plan.dist) as workspace:
        try:
            return backend_metadata(workspace.snapshot)["Version"]
        except BuildError as error:  # It may need what only `before_build` installs.
            say(f"warning: the tag can be checked only once the wheels are built, as {error}")
            return None


def _dev_version(plan: Plan) -> str:
    """Makes a version from the commit alone, so that every job of a run finds the same one."""
    seconds, commit = head_time_and_commit(plan.root)
    base = Version(plan.project.version).public.partition(".dev")[0]
    return f"{base}.dev{datetime.fromtimestamp(seconds, timezone.utc):%Y%m%d%H%M%S}+g{commit[:10]}"
