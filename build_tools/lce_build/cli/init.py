"""`lce-build init`."""

import argparse
import tempfile
from pathlib import Path

from lce_build.cli.options import option
from lce_build.cli.wheel import add_python_argument
from lce_build.config.release_file import read_plan, release_file_in
from lce_build.config.wheel_settings import WheelSettings, parse_targets
from lce_build.system.console import say, show
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.files import write_atomically
from lce_build.workflow.draft import draft_release_file
from lce_build.workflow.generate import workflow_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        type=option(parse_targets),
        action="extend",
        help="platform to list in a new release.yaml; repeatable; default: all but linux-armv7",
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
    root, files = Path.cwd().resolve(), dict[Path, str]()
    if existing := release_file_in(root):
        if arguments.target or arguments.python:
            raise UsageError(
                f"{existing.name} exists already. Change its `wheels` section instead."
            )
        plan = read_plan(existing)
    else:
        flags = WheelSettings(targets=arguments.target, python=arguments.python)
        files[root / "release.yaml"] = text = draft_release_file(root, flags)
        with tempfile.NamedTemporaryFile(dir=root, prefix=".release-") as draft:
            draft.write(text.encode())
            draft.flush()
            plan = read_plan(Path(draft.name))
    files |= workflow_files(plan)
    due = [path for path, text in files.items() if not _holds(path, text)]
    names = ", ".join(str(it.relative_to(root)) for it in due if arguments.check or it.exists())
    if arguments.check and due:
        raise BuildError(
            f"these are not what release.yaml gives: {names}. Run `lce-build init --force`."
        )
    if names and not arguments.force:
        raise UsageError(f"nothing was written, since these exist: {names}. --force replaces them.")
    for path in due:
        write_atomically(path, files[path].encode())
        show(f"Wrote {path.relative_to(root)}")
    say("Try the release with `lce-build rehearse`." if due else "The workflow is up to date.")


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_text(encoding="utf-8-sig", errors="replace") == text
