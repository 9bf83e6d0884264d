"""The flags that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from lce_build.build.drivers.bazel_remote import MEMORY_UNITS, Remote, reach
from lce_build.build.options import BuildOptions
from lce_build.governor.budget import Figure
from lce_build.system.errors import UsageError, suggest
from lce_build.system.units import MOST_JOBS, Size, parse_duration, parse_size


def add_governor_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--memory",
        type=option(parse_size),
        metavar="SIZE",
        help="memory budget for the whole build, such as 4GiB or 75%%; default: 90%% of the "
        "available memory",
    )
    parser.add_argument(
        "-j",
        "--jobs",
        type=_count,
        metavar="N",
        help="maximum compiles and links at once; default: the number of usable CPUs",
    )
    parser.add_argument(
        "--history",
        type=Path,
        metavar="FILE",
        help="file that keeps each job's peak memory between builds; default: one in the cache",
    )
    parser.add_argument(
        "--remeasure",
        action="store_true",
        help="retry jobs that did not fit in the budget last time",
    )
    parser.add_argument(
        "--time-limit",
        type=option(parse_duration),
        metavar="DURATION",
        help="stop within this time, such as 5h30m, and exit 75 if the build is unfinished; "
        "needs --checkpoint",
    )
    parser.add_argument(
        "--checkpoint",
        type=Path,
        metavar="DIR",
        help="save finished work in this folder, and resume from it",
    )


def add_selection_arguments(parser: argparse.ArgumentParser) -> None:
    from lce_build.config.artifact import KINDS  # A governor needs no `packaging`.

    parser.add_argument(
        "--target",
        type=_words,
        action="extend",
        default=[],
        help="platform, such as linux-aarch64; repeatable; default: all",
    )
    parser.add_argument(
        "--only",
        type=_kinds,
        action="extend",
        default=[],
        metavar="KIND",
        help=f"kind of file: {', '.join(KINDS)}; repeatable; default: all",
    )


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _kinds(text: str) -> list[str]:
    from lce_build.config.artifact import KINDS

    if unknown := next((word for word in _words(text) if word not in KINDS), None):
        raise argparse.ArgumentTypeError(f"'{unknown}' is no kind. {suggest(unknown, KINDS)}")
    return _words(text)


def add_python_argument(parser: argparse.ArgumentParser, purpose: str) -> None:
    from lce_build.config.wheel_settings import parse_pythons  # A governor needs no YAML.

    parser.add_argument(
        "--python",
        type=option(parse_pythons),
        action="extend",
        metavar="VERSIONS",
        help=f"{purpose}, such as 3.11,3.14t; default: 3.10 to 3.15, 3.14t and 3.15t",
    )


def add_test_arguments(parser: argparse.ArgumentParser) -> None:
    from lce_build.config.wheel_settings import parse_requirement  # A governor needs no YAML.

    parser.add_argument(
        "--test-command",
        metavar="CMD",
        help="shell command that tests the installed wheel; {project} is the project's folder",
    )
    parser.add_argument(
        "--test-requires",
        type=option(parse_requirement),
        action="append",
        metavar="REQUIREMENT",
        help="package that the tests need, such as pytest; repeatable",
    )


def options_of(
    arguments: argparse.Namespace,
    planned_memory: Size | None = None,
    planned_jobs: int | None = None,
) -> BuildOptions:
    """Returns a build's options. Flags win over what release.yaml plans."""
    memory = (planned_memory, "release.yaml's") if planned_memory else None
    jobs = Figure(planned_jobs, "from release.yaml") if planned_jobs else None
    return BuildOptions(
        memory=(arguments.memory, "--memory") if arguments.memory else memory,
        jobs=Figure(arguments.jobs, "--jobs") if arguments.jobs else jobs,
        history=arguments.history.expanduser().resolve() if arguments.history else None,
        remeasure=arguments.remeasure,
        time_limit=arguments.time_limit,
        checkpoint=arguments.checkpoint.expanduser().resolve() if arguments.checkpoint else None,
    )


def option(parse: Callable[[str], object]) -> Callable[[str], object]:
    """Wraps a parser as an argparse type that keeps the parser's error message."""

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


def add_remote_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--remote-cache",
        type=lambda text: _address(text, ("http", "https", "grpc", "grpcs")),
        metavar="URL",
        help="share Bazel's results through this HTTP or gRPC cache",
    )
    parser.add_argument(
        "--remote-executor",
        type=lambda text: _address(text, ("grpc", "grpcs")),
        metavar="URL",
        help="run Bazel's actions on this gRPC service",
    )
    parser.add_argument(
        "--remote-memory",
        type=_memory_property,
        default="",
        metavar="NAME=VALUE",
        help="tell the service what memory actions took, as in EstimatedMemory={MiB}M",
    )


def remote_of(arguments: argparse.Namespace) -> Remote:
    if arguments.remote_memory and not arguments.remote_executor:
        raise UsageError("--remote-memory needs --remote-executor. Add that, or leave this out.")
    return reach(arguments.remote_cache, arguments.remote_executor, arguments.remote_memory)


def _memory_property(text: str) -> str:
    name, _, value = text.partition("=")
    if text and not (name and any(placeholder in value for placeholder in MEMORY_UNITS)):
        units = ", ".join(MEMORY_UNITS)
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, with one of {units} in VALUE.")
    return text


def _address(text: str, schemes: tuple[str, ...]) -> SplitResult:
    try:
        url = urlsplit(text.strip())
        is_whole = url.hostname and url.hostname.encode("idna") and url.port != 0
        if (
            url.scheme in schemes
            and is_whole
            and not (url.query or url.fragment or "@" in url.path)
        ):
            return url
    except ValueError:
        pass
    # Not quoted, since a mistyped password could not be told from the rest.
    raise argparse.ArgumentTypeError(
        f"expected SCHEME://[USER:PASSWORD@]HOST[:PORT][/PATH], where SCHEME is one of "
        f"{', '.join(schemes)}. Percent-encode any /, ? or # in a password."
    )
