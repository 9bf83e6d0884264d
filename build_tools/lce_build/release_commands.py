"""`lce-build plan` and `lce-build verify`."""

import argparse
import json
from pathlib import Path

from lce_build.config.describe import plan_as_json, plan_as_text
from lce_build.config.plan import Plan
from lce_build.config.release_file import find_release_file, read_plan
from lce_build.console import show
from lce_build.errors import BuildError, UsageError
from lce_build.toolchains.lock import Lock
from lce_build.toolchains.refresh import read_current_lock
from lce_build.verify.report import reports_as_json
from lce_build.verify.wheel import verify_wheel


def add_plan_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="default: the nearest release.yaml"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def add_verify_arguments(parser: argparse.ArgumentParser) -> None:
    add_plan_arguments(parser)
    parser.add_argument("wheels", nargs="+", type=Path, metavar="FILE")


def _read_plan(arguments: argparse.Namespace) -> Plan:
    return read_plan(arguments.config or find_release_file(Path.cwd()))


def run_plan(arguments: argparse.Namespace) -> None:
    plan = _read_plan(arguments)
    lock = read_current_lock(plan.root) if plan.wheel or plan.cmake_targets else Lock(())
    if arguments.json:
        print(json.dumps(plan_as_json(plan, lock), indent=2))
    else:
        show(plan_as_text(plan, lock))


def run_verify(arguments: argparse.Namespace) -> None:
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
