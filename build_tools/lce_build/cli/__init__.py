"""The `lce-build` command."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from lce_build import __version__
from lce_build.system.cache import hold_own_python, release_entries
from lce_build.system.errors import exit_code_of


class _Command(NamedTuple):
    """A subcommand. Only the chosen one is imported, as our own memory counts in the budget."""

    summary: str
    module: str
    add_arguments: str = "add_arguments"
    run: str = "run"
    passes_on: bool = False
    """What follows `--` is for another program."""


_COMMANDS = {
    "release": _Command("Build and verify everything that release.yaml describes.", "release"),
    "wheel": _Command("Build and verify a Python project's wheels, for any platform.", "wheel"),
    "run": _Command(
        "Run any build command within a memory budget.",
        "build",
        "add_run_arguments",
        "run_command",
        passes_on=True,
    ),
    "cmake": _Command(
        "Configure and build a CMake project within a memory budget.",
        "build",
        "add_cmake_arguments",
        "run_cmake",
        passes_on=True,
    ),
    "bazel": _Command(
        "Build or test Bazel targets within a memory budget.",
        "build",
        "add_bazel_arguments",
        "run_bazel",
        passes_on=True,
    ),
    "compile": _Command("Build release.yaml's CMake targets in build/cmake/.", "compile"),
    "lock": _Command("Pin the project's tools.", "tools", "add_lock_arguments", "run_lock"),
    "provision": _Command(
        "Install pinned tools ahead of a build, and print their paths.",
        "tools",
        "add_provision_arguments",
        "run_provision",
    ),
    "toolchain": _Command("Print the path of a CMake toolchain file for a target.", "toolchain"),
    "doctor": _Command("Check that this machine has what a build needs.", "doctor"),
    "cache": _Command("Show what the cache holds, or prune it.", "cache"),
    "explain": _Command("Find the cause of a failed build in its log.", "explain"),
    "report": _Command("Show a build's time and memory as an HTML page.", "report"),
    "plan": _Command(
        "Check release.yaml, and print what it would release.",
        "plan",
        "add_plan_arguments",
        "run_plan",
    ),
    "verify": _Command("Check that built files will work.", "verify"),
    "verify-musl": _Command("Run the musl wheels in dist/ in a container.", "verify_musl"),
    "init": _Command("Generate release.yaml and a GitHub Actions workflow.", "init"),
    "rehearse": _Command(
        "Run the release workflow on this machine, without publishing.", "rehearse"
    ),
    "manifest": _Command(
        "Add sdists, a manifest and checksums to dist/.",
        "release",
        "add_config_argument",
        "run_manifest",
    ),
    "publish": _Command("Publish dist/ to GitHub and a package index. Safe to repeat.", "publish"),
    "version": _Command(
        "Print the project's version, check a tag, or set a dev version.", "version"
    ),
    "stage": _Command(
        "In CI, run one stage of a build that spans several jobs.", "stage", passes_on=True
    ),
    "summary": _Command(
        "Print the release's files and a build's memory use as Markdown.",
        "summary",
    ),
}


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lce-build",
        description="Build, verify and publish native code, within a memory budget.",
        epilog=(
            "Exit codes: 0 done, 1 failed, 2 bad usage or configuration, 75 out of time with a "
            "checkpoint saved, 130 interrupted."
        ),
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in _COMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=command.summary, description=command.summary, allow_abbrev=False
        )
        if name == chosen:
            module = importlib.import_module(f"{__name__}.{command.module}")
            getattr(module, command.add_arguments)(subparser)
            subparser.set_defaults(run=getattr(module, command.run))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    chosen = words[0] if words else None
    passed_on: list[str] = []
    if chosen in _COMMANDS and _COMMANDS[chosen].passes_on and "--" in words:
        words, passed_on = words[: words.index("--")], words[words.index("--") + 1 :]
    if chosen in _COMMANDS and not _COMMANDS[chosen].passes_on:
        # In a git hook, these would lead git from every copy back to the user's repository.
        for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):
            os.environ.pop(name, None)
    arguments = _parser(chosen).parse_args(words, argparse.Namespace(passed_on=passed_on))
    try:
        hold_own_python()
        return exit_code_of(lambda: arguments.run(arguments))
    finally:
        # Afterwards, so that what the command needed counts as used.
        if release_entries() and chosen != "cache":
            from lce_build.cli.cache import prune_in_background

            prune_in_background()
