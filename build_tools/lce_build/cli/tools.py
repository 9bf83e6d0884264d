"""`lce-build lock` and `lce-build provision`."""

import argparse
from pathlib import Path

from lce_build.config.release_file import nearest_release_file
from lce_build.toolchains.provision import print_paths
from lce_build.toolchains.refresh import refresh_lock


def add_lock_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        metavar="FOLDER",
        help="the folder that has or gets toolchains/; default: the project's",
    )


def run_lock(arguments: argparse.Namespace) -> None:
    refresh_lock(arguments.folder or _project())


def add_provision_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tools", nargs="*", metavar="TOOL", help="tools to install; default: all that are pinned"
    )


def run_provision(arguments: argparse.Namespace) -> None:
    print_paths(_project(), arguments.tools)


def _project() -> Path:
    here = Path.cwd()
    release_file = None if (here / "toolchains").is_dir() else nearest_release_file(here)
    return release_file.parent if release_file else here
