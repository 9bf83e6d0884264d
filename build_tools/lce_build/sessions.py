"""The command lines of the nox sessions. noxfile.py runs this from the project's root."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from lce_build.builds import build_cmake, build_wheel
from lce_build.config.release_file import find_release_file, read_plan
from lce_build.console import say
from lce_build.errors import exit_code_of
from lce_build.host import host_name
from lce_build.memory.wishes import add_governor_arguments, wishes_of
from lce_build.toolchains.provision import print_paths
from lce_build.toolchains.refresh import refresh_lock


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="nox -s")
    sessions = parser.add_subparsers(dest="session", required=True)

    def add(name: str) -> argparse.ArgumentParser:
        return sessions.add_parser(name, prog=f"nox -s {name} --", allow_abbrev=False)

    wheel, cmake = add("build_wheel"), add("build_cmake")
    wheel.add_argument(
        "--target", type=str.lower, default=host_name(), help="default: this machine's"
    )
    cmake.add_argument("--target", type=str.lower, choices=["host"], default="host")
    for build in (wheel, cmake):
        add_governor_arguments(build)
    add("provision").add_argument("tools", nargs="*", metavar="TOOL", help="default: all")
    add("lock")
    return parser


def _run(arguments: argparse.Namespace, root: Path) -> None:
    match arguments.session:
        case "build_wheel":
            plan = read_plan(find_release_file(root))
            say(f"Built {build_wheel(plan, arguments.target, wishes_of(arguments, plan.build))}")
        case "build_cmake":
            plan = read_plan(find_release_file(root))
            build_cmake(plan, wishes_of(arguments, plan.build))
        case "provision":
            print_paths(root, arguments.tools)
        case "lock":
            refresh_lock(root)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    return exit_code_of(lambda: _run(arguments, Path.cwd()))


if __name__ == "__main__":
    sys.exit(main())
