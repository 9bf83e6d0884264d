"""`lce-build init`."""

import argparse
import tempfile
from pathlib import Path

from lce_build.cli.options import add_python_argument, option
from lce_build.config.release_file import read_plan, release_file_in
from lce_build.config.wheel_settings import parse_targets
from lce_build.config.yaml_file import encoding_of
from lce_build.sources.git import top_of
from lce_build.system.console import say, show
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.files import write_atomically
from lce_build.wheels.assignment import omissions
from lce_build.workflow.draft import draft_release_file
from lce_build.workflow.generate import workflow_files
from lce_build.workflow.own_copy import choose_source, with_source


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        type=option(parse_targets),
        action="extend",
        help="platform to list in a new release.yaml; repeatable; default: the usual ones",
    )
    add_python_argument(parser, "for a new release.yaml")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--force", action="store_true", help="overwrite existing workflow files")
    mode.add_argument(
        "--check",
        action="store_true",
        help="write nothing, and fail if the workflow is out of date",
    )


def run(arguments: argparse.Namespace) -> None:
    root = Path.cwd().resolve()
    if release_file := release_file_in(root):
        if arguments.target or arguments.python:
            raise UsageError(f"{release_file.name} exists already. Change it instead.")
        recorded, content = read_plan(release_file).lce_build, release_file.read_bytes()
    else:
        release_file, recorded = root / "release.yaml", None
        content = draft_release_file(root, arguments.target or (), arguments.python or ()).encode()
    source, files = choose_source(root, recorded, refresh=arguments.force)
    if source != recorded:
        encoding = encoding_of(content)
        content = with_source(content.decode(encoding), source).encode(encoding)
    with tempfile.TemporaryDirectory() as scratch:
        write_atomically(draft := Path(scratch, release_file.name), content)
        plan = read_plan(draft, root)
    files = {release_file: content, **files, **workflow_files(plan, source)}
    outdated = [path for path in files if not _has_content(path, files[path])]
    if arguments.check and outdated:
        raise BuildError(f"{_names(outdated, root)} are out of date. Run `lce-build init --force`.")
    if not arguments.force and (taken := [p for p in outdated if p.exists() and p != release_file]):
        raise UsageError(
            f"nothing was written, since these exist: {_names(taken, root)}. --force replaces them."
        )
    for path in outdated:
        write_atomically(path, files[path])
        show(f"Wrote {path.relative_to(root)}")
    for line in omissions(plan):
        say(f"The release leaves out {line}.")
    if recorded and recorded.wheel not in ("", source.wheel):
        say(f"{recorded.wheel} is no longer used. You can delete it.")
    if (top := top_of(root)[0]) != root:
        say(f"warning: GitHub runs only the workflows of a repository's top folder, which is {top}")
    say("Try the release with `lce-build rehearse`." if outdated else "The workflow is up to date.")


def _names(paths: list[Path], root: Path) -> str:
    return ", ".join(str(path.relative_to(root)) for path in paths)


def _has_content(path: Path, content: bytes) -> bool:
    """Tells whether a file has this content, apart from line ends and a byte-order mark."""

    def lines(data: bytes) -> list[bytes]:
        return data.removeprefix("\ufeff".encode()).splitlines()

    return path.is_file() and lines(path.read_bytes()) == lines(content)
