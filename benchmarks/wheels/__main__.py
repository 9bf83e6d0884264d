"""`nox -s wheels`."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.wheels import speed
from benchmarks.wheels.official import against_official
from benchmarks.wheels.packages import TARGETS, survey
from benchmarks.wheels.published import check_published
from lce_build.system.errors import exit_code_of


def main() -> None:
    parser = argparse.ArgumentParser(prog="nox -s wheels --", allow_abbrev=False)
    parser.add_argument("names", nargs="*", metavar="PACKAGE", help="default: all")
    parser.add_argument("--target", action="append", help=f"default: {', '.join(TARGETS)}")
    parser.add_argument("--python", default="3.12")
    parser.add_argument("--output", type=Path, default=Path("build/packages"), metavar="DIR")
    parts = ["emulation", "pythons", "official", "cold"]
    parser.add_argument("--speed", choices=parts, help="time that instead")
    parser.add_argument("--against", default="HEAD", metavar="REV", help="the peer of `cold`")
    parser.add_argument("--published", action="store_true", help="verify others' wheels instead")
    arguments = parser.parse_args()
    if arguments.published:
        return check_published()
    targets, output = arguments.target or TARGETS, arguments.output.resolve()
    if arguments.speed:
        timings: dict[str, Callable[[], None]] = {
            "emulation": speed.against_emulation,
            "pythons": speed.five_pythons,
            "official": partial(against_official, output, arguments.python),
            "cold": partial(speed.from_an_empty_cache, arguments.against),
        }
        return timings[arguments.speed]()
    return survey(arguments.names, targets, arguments.python, output)


if __name__ == "__main__":
    sys.exit(exit_code_of(main))
