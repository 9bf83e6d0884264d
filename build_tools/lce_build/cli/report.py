"""`lce-build report`."""

import argparse
import os
from pathlib import Path

from lce_build.report.page import render_page
from lce_build.report.record_file import find_record, read_record
from lce_build.system.console import show
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.files import write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "build",
        nargs="?",
        type=Path,
        metavar="BUILD_FOLDER|RECORD.json",
        help="the build to show; default: your most recent one",
    )
    parser.add_argument(
        "-o",
        dest="output",
        type=Path,
        default=Path("build-report.html"),
        metavar="FILE",
        help="HTML file to write; default: %(default)s",
    )


def run(args: argparse.Namespace) -> int:

    source = find_record(args.build)
    destination = _destination(args.output, source)
    page = render_page(read_record(source))
    try:
        write_atomically(destination, page.encode())
    except OSError as error:
        raise BuildError(
            f"cannot write {args.output}: {error.strerror}. Choose another place with -o."
        ) from None
    show(f"Wrote {destination}")
    return 0


def _destination(output: Path, source: Path) -> Path:
    """Returns the file to write, with links resolved so that an atomic write keeps the link."""
    if output.exists() and not output.is_file():
        raise UsageError(f"{output} is not a plain file. Name one, as in -o build-report.html.")
    if output.exists() and output.samefile(source):
        raise UsageError(f"{output} is the record being read. Name another file with -o.")
    return Path(os.path.realpath(output))
