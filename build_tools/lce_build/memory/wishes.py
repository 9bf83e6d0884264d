"""The governor's options, which `lce-build cmake`, `lce-build bazel` and the nox builds share."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from lce_build.config.plan import BuildPlan
from lce_build.config.units import MOST_JOBS, Size, parse_size
from lce_build.memory.budget import Figure


@dataclass(frozen=True)
class Wishes:
    """What the user asked of the governor. None leaves it to decide."""

    memory: tuple[Size, str] | None = None
    """With where it was asked for."""
    jobs: Figure | None = None
    history: Path | None = None
    remeasure: bool = False


def add_governor_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--memory",
        type=_size,
        metavar="SIZE",
        help="budget for the whole build, such as 4GiB or 75%%; default: most of what is available",
    )
    parser.add_argument(
        "-j", "--jobs", type=_count, metavar="N", help="most jobs at once; default: the usable CPUs"
    )
    parser.add_argument(
        "--history", type=Path, metavar="FILE", help="what jobs needed; default: in your cache"
    )
    parser.add_argument(
        "--remeasure", action="store_true", help="try jobs that history says cannot fit"
    )


def wishes_of(arguments: argparse.Namespace, plan: BuildPlan | None = None) -> Wishes:
    """Flags win over release.yaml."""
    plan = plan or BuildPlan()
    memory = (plan.memory, "release.yaml's") if plan.memory else None
    jobs = Figure(plan.jobs, "from release.yaml") if plan.jobs else None
    return Wishes(
        memory=(arguments.memory, "--memory") if arguments.memory else memory,
        jobs=Figure(arguments.jobs, "--jobs") if arguments.jobs else jobs,
        history=arguments.history.expanduser().resolve() if arguments.history else None,
        remeasure=arguments.remeasure,
    )


def _size(text: str) -> Size:
    try:
        return parse_size(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 1 <= int(text) <= MOST_JOBS):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to {MOST_JOBS}.")
    return int(text)
