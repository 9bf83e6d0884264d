"""`lce-build plan`, and how every command finds release.yaml."""

import argparse
import json
import os
from pathlib import Path

from lce_build.config.plan import Plan
from lce_build.config.release_file import find_release_file, read_plan
from lce_build.config.tool_lock import LOCK_FILE, Lock, read_lock
from lce_build.system.console import show
from lce_build.toolchains.refresh import read_current_lock


def add_config_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="release.yaml to use; default: the nearest one"
    )


def plan_of(arguments: argparse.Namespace) -> Plan:
    return read_plan(arguments.config or find_release_file(Path.cwd()))


def add_plan_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_argument(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.add_argument(
        "--github-output",
        action="store_true",
        help="in GitHub Actions, also set the step's output `plan` to the JSON",
    )


def run_plan(arguments: argparse.Namespace) -> None:
    from lce_build.workflow.describe import plan_as_json, plan_as_text  # It loads every builder.

    plan = plan_of(arguments)
    read_current_lock(plan.root)  # It fails if the lock is stale.
    lock = read_lock(plan.root) if (plan.root / LOCK_FILE).exists() else Lock(())
    document = plan_as_json(plan, lock)
    if arguments.github_output and (outputs := os.environ.get("GITHUB_OUTPUT")):
        with Path(outputs).open("ab") as file:
            file.write(f"plan={json.dumps(document)}\n".encode())
    if arguments.json:
        print(json.dumps(document, indent=2))
    else:
        show(plan_as_text(plan, lock))
