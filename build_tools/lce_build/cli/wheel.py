"""`lce-build wheel`."""

import argparse
import json
import os
import sys
from contextlib import nullcontext, redirect_stdout
from dataclasses import asdict, replace
from pathlib import Path

from lce_build.build.drivers.bazel_remote import LOCAL
from lce_build.builders import artifacts_of
from lce_build.cli.options import (
    add_governor_arguments,
    add_python_argument,
    add_remote_arguments,
    add_test_arguments,
    option,
    options_of,
    remote_of,
)
from lce_build.config.artifact import BACKEND, Kind
from lce_build.config.plan import Plan
from lce_build.config.release_file import read_plan
from lce_build.config.wheel_builds import planned_builds
from lce_build.config.wheel_settings import WheelSettings, parse_glibc, parse_targets
from lce_build.platforms.host import host_name
from lce_build.platforms.pythons import PYTHONS
from lce_build.platforms.table import BUILDABLE
from lce_build.platforms.wheel_names import covers, is_made_for
from lce_build.release.delivery import Result
from lce_build.release.loop import Results, produce
from lce_build.release.workspace import open_workspace
from lce_build.system.console import say, show
from lce_build.system.errors import BuildError, UsageError
from lce_build.wheels.assignment import assign, describe_left_out, older_pythons


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        type=Path,
        metavar="SOURCE",
        help="a project's folder or an sdist; default: this folder",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="DIR",
        help="folder for the wheels; default: dist/ in the project",
    )
    parser.add_argument(
        "--target",
        type=lambda text: text.lower().replace(",", " ").split(),
        action="extend",
        help="platform, such as linux-aarch64, or all; repeatable; default: this machine's",
    )
    add_python_argument(parser, "to build for")
    parser.add_argument(
        "--glibc",
        type=option(parse_glibc),
        metavar="VERSION",
        help="oldest glibc to support; default: 2.17",
    )
    add_test_arguments(parser)
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="release.yaml to use; default: the project's, if any",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of the table")
    add_governor_arguments(parser)
    add_remote_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    usual = (
        arguments.config.parent
        if arguments.config and read_plan(arguments.config).bazel
        else Path()
    )
    source = Path(os.path.realpath((arguments.source or usual).expanduser()))
    output = arguments.output or (source if source.is_dir() else Path()) / "dist"
    output = Path(os.path.realpath(output.expanduser()))  # Path.resolve raises at a loop.
    if output.is_symlink():
        raise UsageError(f"{output} is a symbolic link that loops. Remove it, or give --output.")
    if output.exists() and not output.is_dir():
        raise UsageError(f"{output} is a file. Give --output a folder.")
    remote, checkpoint, stdout = remote_of(arguments), options_of(arguments).checkpoint, sys.stdout

    def report(results: Results) -> None:
        with redirect_stdout(stdout):
            (_print_json if arguments.json else _print_table)(results)
        for line in describe_left_out({**older_pythons(plan), **_unserved(left_out, results)}):
            say(f"Left out {line}.")

    with open_workspace(source, output, arguments.config, checkpoint) as workspace:
        plan = _with_flags(workspace.read_plan(), arguments)
        if remote != LOCAL and not plan.bazel:
            raise UsageError("only Bazel can use a remote cache or executor. Leave those out.")
        wheels = [artifact for artifact in artifacts_of(plan) if artifact.kind is Kind.WHEEL]
        left_out = assign(plan).left_out
        is_all = {*(arguments.python or ())} == {*PYTHONS.values()}
        if left_out and (not wheels or (arguments.python and not is_all)):
            raise UsageError(
                f"this command cannot build {'; '.join(describe_left_out(left_out))}. Choose "
                "another --python or --target. `lce-build release` can use cibuildwheel."
            )
        skipped = ", ".join(
            each.identifier for each in planned_builds(plan) if not each.is_selected
        )
        if not wheels:
            raise UsageError(
                f"the project's `build` and `skip` settings leave none of {skipped}. Choose "
                "another --target or --python, or change them."
            )
        if skipped:
            say(f"The project's `build` and `skip` settings leave out {skipped}.")
        options = options_of(arguments, plan.build.memory, plan.build.jobs)
        with redirect_stdout(sys.stderr) if arguments.json else nullcontext():
            results = produce(wheels, plan, workspace, options, remote, report)
    if not any(result and result.file for result in results.values()):
        raise BuildError("the project supports none of these Pythons. Choose with --python.")


def _with_flags(plan: Plan, arguments: argparse.Namespace) -> Plan:
    """Returns the plan with the targets and settings that the command line asks for."""
    if plan.bazel and arguments.glibc:
        raise UsageError("--glibc is not for the wheels of `wheels.bazel`. Leave it out.")
    if plan.bazel and arguments.python and not plan.bazel.extensions:
        raise UsageError(
            "`wheels.bazel` has no `extensions`, so a wheel serves any Python. Leave out --python."
        )
    names = arguments.target or ([host_name()] if plan.bazel or not plan.targets else [])
    if plan.bazel:  # Its BUILD files may not know other targets.
        targets = plan.targets if "all" in names else tuple(map(plan.target, names))
    else:
        try:
            targets = parse_targets(",".join(names)) if names else plan.targets
        except ValueError as error:
            raise UsageError(str(error)) from None
        if others := [each.name for each in targets if names and each.name not in BUILDABLE]:
            raise UsageError(
                f"only cibuildwheel builds for {', '.join(others)}. List that in release.yaml's "
                "`targets`, and use the workflow or `lce-build release`."
            )
    flags = WheelSettings(
        python=arguments.python and tuple(arguments.python),
        glibc=arguments.glibc,
        test_command=arguments.test_command,
        test_requires=arguments.test_requires and tuple(arguments.test_requires),
    )
    wheels = flags.over(plan.wheels or WheelSettings())
    builders = {target.name: BACKEND for target in targets}
    return replace(plan, targets=(*dict.fromkeys(targets),), wheels=wheels, wheel_builders=builders)


def _unserved(left_out: dict[str, str], results: Results) -> dict[str, str]:
    """Drops the identifiers that another Python's wheel serves, being abi3 or pure."""
    files = {result.file for result in results.values() if result and result.file}
    return {
        identifier: reason
        for identifier, reason in left_out.items()
        if not any(is_made_for(file, identifier) or covers(file, "any") for file in files)
    }


def _print_json(results: Results) -> None:
    wheels = [
        {
            "identifier": artifact.identifier,
            "target": artifact.target.name,
            "python": artifact.python and artifact.python.name,
            **{"wheel" if key == "file" else key: value for key, value in asdict(result).items()},
        }
        for artifact, result in results.items()
        if result
    ]
    print(json.dumps({"version": 1, "wheels": wheels}, indent=2))


def _print_table(results: Results) -> None:
    width = max(len(artifact.identifier) for artifact in results)
    for artifact, result in results.items():
        show(f"{artifact.identifier:{width}}  {_outcome(result)}".rstrip())
        for note in result.notes if result else ():
            show(f"{'':{width}}  - {note}")


def _outcome(result: Result | None) -> str:
    if result is None:
        return "not finished"
    if result.failure:
        return f"FAILED     {result.failure.splitlines()[0]}"
    return result.file and f"{result.method or 'served by':9}  {result.file}"
