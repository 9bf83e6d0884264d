"""The governor's options, which `lce-build cmake`, `lce-build bazel` and the nox builds share."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lce_build.config.units import MOST_JOBS, Size, parse_duration, parse_size
from lce_build.memory.budget import Figure

if TYPE_CHECKING:
    from lce_build.config.plan import BuildPlan
    from lce_build.stages.stage import Stage


@dataclass(frozen=True)
class Wishes:
    """What the user asked of the governor. None leaves it to decide."""

    memory: tuple[Size, str] | None = None
    """With where it was asked for."""
    jobs: Figure | None = None
    history: Path | None = None
    remeasure: bool = False
    time_limit: float | None = None
    checkpoint: Path | None = None
    stage: "Stage | None" = None
    """What `staged` makes of those two."""


def add_governor_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--memory",
        type=_option(parse_size),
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
    parser.add_argument(
        "--time-limit",
        type=_option(parse_duration),
        metavar="DURATION",
        help="stop, save and exit 75 within this time, such as 5h30m; needs --checkpoint",
    )
    parser.add_argument(
        "--checkpoint", type=Path, metavar="DIR", help="resume from this folder, and save to it"
    )


def wishes_of(arguments: argparse.Namespace, plan: "BuildPlan | None" = None) -> Wishes:
    """Flags win over release.yaml."""
    memory = (plan.memory, "release.yaml's") if plan and plan.memory else None
    jobs = Figure(plan.jobs, "from release.yaml") if plan and plan.jobs else None
    return Wishes(
        memory=(arguments.memory, "--memory") if arguments.memory else memory,
        jobs=Figure(arguments.jobs, "--jobs") if arguments.jobs else jobs,
        history=arguments.history.expanduser().resolve() if arguments.history else None,
        remeasure=arguments.remeasure,
        time_limit=arguments.time_limit,
        checkpoint=arguments.checkpoint.expanduser().resolve() if arguments.checkpoint else None,
    )


def _option(parse: Callable[[str], object]) -> Callable[[str], object]:
    """argparse would replace a ValueError's message, which has the remedy, with its own."""

    def read(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return read


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 1 <= int(text) <= MOST_JOBS):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to {MOST_JOBS}.")
    return int(text)
