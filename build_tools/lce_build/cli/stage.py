"""The `lce-build stage` command, which runs one stage of a build that spans several jobs."""

import argparse
import os
import shutil
from pathlib import Path

from lce_build.system.console import say
from lce_build.system.errors import BuildError, OutOfTime, UsageError
from lce_build.system.process import call, echo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --number N --of M --checkpoint DIR -- COMMAND"
    parser.add_argument(
        "--number", type=int, required=True, metavar="N", help="this stage's number, from 1"
    )
    parser.add_argument("--of", type=int, required=True, metavar="M", help="the number of stages")
    parser.add_argument(
        "--checkpoint",
        type=Path,
        required=True,
        metavar="DIR",
        help="the checkpoint folder that COMMAND uses",
    )


def run(arguments: argparse.Namespace) -> int:
    number, count, command = arguments.number, arguments.of, arguments.passed_on
    if not 1 <= number <= count:
        raise UsageError(f"there is no stage {number} of {count}. Count from 1, up to --of.")
    if not command or not (program := shutil.which(command[0])):
        raise UsageError("name a program that exists after the `--`, and its arguments.")
    if number > 1 and not _holds_files(arguments.checkpoint):
        raise BuildError(
            f"stage {number} has no checkpoint in {arguments.checkpoint}, and would start afresh. "
            f"Fetch the one of stage {number - 1} again, or run the chain from its start."
        )
    echo(command)
    # stage.yml passes the number in this. A job that might read it could never be restored.
    variables = {
        name: value
        for name, value in os.environ.items()
        if (name, value) != ("NUMBER", str(number))
    }
    exit_code = call([program, *command[1:]], env=variables)
    if exit_code != OutOfTime.exit_code:
        return exit_code
    if number == count:
        raise BuildError(
            f"the build ran out of stages: it is unfinished after {number} of {count}. Add a "
            "stage to the chain, or raise the time limit."
        )
    if not _holds_files(arguments.checkpoint):
        raise BuildError(
            f"the build ran out of time, and saved nothing in {arguments.checkpoint}. Give it "
            "the same --checkpoint."
        )
    say(f"Stage {number} of {count} is out of time. The next one carries on.")
    return 0


def _holds_files(folder: Path) -> bool:
    return any(path.is_file() for path in folder.rglob("*"))
