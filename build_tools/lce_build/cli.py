"""The `lce-build` command."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from lce_build import __version__
from lce_build.config.describe import plan_as_json, plan_as_text
from lce_build.config.plan import Plan
from lce_build.config.release_file import find_release_file, read_plan
from lce_build.console import show
from lce_build.errors import BuildError, UsageError, exit_code_of
from lce_build.toolchains.lock import Lock
from lce_build.toolchains.refresh import read_current_lock
from lce_build.verify.report import reports_as_json
from lce_build.verify.wheel import verify_wheel


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lce-build",
        description="Plans and verifies releases of native Python packages.",
        epilog="Exit codes: 0 done, 1 failed, 2 bad usage or configuration, 130 interrupted.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_argument(
            "--config", type=Path, metavar="FILE", help="default: the nearest release.yaml"
        )
        command.add_argument("--json", action="store_true", help="print JSON instead of text")
        return command

    add("plan", "Print what would be built, without building it.").set_defaults(run=_plan)
    verify = add("verify", "Inspect wheels, then install each and check its answers.")
    verify.add_argument("wheels", nargs="+", type=Path, metavar="FILE")
    verify.set_defaults(run=_verify)
    return parser


def _read_plan(arguments: argparse.Namespace) -> Plan:
    return read_plan(arguments.config or find_release_file(Path.cwd()))


def _plan(arguments: argparse.Namespace) -> None:
    plan = _read_plan(arguments)
    lock = read_current_lock(plan.root) if plan.wheel or plan.cmake_targets else Lock(())
    if arguments.json:
        print(json.dumps(plan_as_json(plan, lock), indent=2))
    else:
        show(plan_as_text(plan, lock))


def _verify(arguments: argparse.Namespace) -> None:
    for wheel in arguments.wheels:
        if not wheel.is_file():
            raise UsageError(f"{wheel} is not a file. Give the path of a wheel, as in dist/*.whl.")
    plan = _read_plan(arguments)
    reports = [verify_wheel(wheel, plan) for wheel in arguments.wheels]
    if arguments.json:
        print(json.dumps(reports_as_json(reports), indent=2))
    else:
        show("\n".join(report.as_text() for report in reports))
    if failures := sum(not report.passed for report in reports):
        raise BuildError(f"{failures} of {len(reports)} wheels failed verification.")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    return exit_code_of(lambda: arguments.run(arguments))
