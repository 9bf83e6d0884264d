"""`lce-build toolchain`."""

import argparse
import os
import sys
from pathlib import Path

from lce_build.config.plan import Compiler
from lce_build.config.release_file import compiler_of, nearest_release_file
from lce_build.platforms.table import BUILDABLE
from lce_build.toolchains.cmake_files import toolchain_file
from lce_build.toolchains.refresh import read_current_lock


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'Example: cmake -B build --toolchain "$(lce-build toolchain linux-aarch64)"'
    parser.add_argument(
        "target",
        type=str.lower,
        choices=BUILDABLE,
        metavar="TARGET",
        help="the platform to build for",
    )
    parser.add_argument(
        "--compiler",
        type=str.lower,
        choices=[compiler.value for compiler in Compiler],
        help="for a target that has both; default: release.yaml's, or else gcc",
    )


def run(arguments: argparse.Namespace) -> None:
    release_file = nearest_release_file(Path.cwd())
    project = release_file.parent if release_file else Path.cwd()
    compiler = Compiler(arguments.compiler) if arguments.compiler else compiler_of(project)
    file = toolchain_file(read_current_lock(project), BUILDABLE[arguments.target], compiler)
    sys.stdout.buffer.write(os.fsencode(file) + b"\n")
