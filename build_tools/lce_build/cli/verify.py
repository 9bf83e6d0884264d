"""`lce-build verify`."""

import argparse
import glob
import json
import os
import signal
from dataclasses import replace
from pathlib import Path

from lce_build.builders import artifacts_of
from lce_build.cli.options import add_test_arguments
from lce_build.config.artifact import Artifact, Kind
from lce_build.config.release_file import nearest_release_file, read_plan
from lce_build.config.wheel_settings import WheelSettings
from lce_build.platforms.pythons import RUNNABLE_PYTHONS
from lce_build.platforms.table import PLATFORMS
from lce_build.system.console import show
from lce_build.system.disks import describe
from lce_build.system.errors import BuildError, UsageError, suggest
from lce_build.system.process import on_termination
from lce_build.verify.artifact import verify_artifact, verify_built
from lce_build.verify.checklist import unverified
from lce_build.verify.comparison import compare
from lce_build.verify.inspection import Inspection
from lce_build.verify.records import FOLDER_NAME, write_record
from lce_build.verify.report import Check, Rejected, Report, reports_as_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="a wheel, an sdist, a file of the release, or a folder of them (default: dist)",
    )
    parser.add_argument(
        "--target",
        action="append",
        default=[],
        type=str.lower,
        help="verify only this platform's files in the folder; repeatable",
    )
    parser.add_argument(
        "--python",
        choices=RUNNABLE_PYTHONS,
        type=str.lower,
        metavar="VERSION",
        help="Python to test with, such as 3.13; default: the oldest that each wheel supports",
    )
    add_test_arguments(parser)
    parser.add_argument(
        "--like",
        type=Path,
        metavar="EARLIER_WHEEL",
        help="also list the modules, libraries, licences and systems that a wheel has lost since",
    )
    parser.add_argument(
        "--record",
        action="store_true",
        help=f"save the results in {FOLDER_NAME}/ next to the files, as publishing requires",
    )
    parser.add_argument(
        "--benchmark",
        type=Path,
        metavar="FILE",
        help="also run release.yaml's benchmark on each wheel, and add what it prints to this file",
    )
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="release.yaml to use; default: the nearest one, if any",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def run(arguments: argparse.Namespace) -> None:
    with on_termination(signal.default_int_handler):
        _verify(arguments)


def _verify(arguments: argparse.Namespace) -> None:
    config = arguments.config or nearest_release_file(Path.cwd())
    plan = read_plan(config) if config else None
    if arguments.benchmark:
        if not (plan and plan.verify.benchmark):
            raise UsageError("--benchmark needs a script. Name one as `verify.benchmark`.")
        settings = replace(plan.verify, benchmark_report=arguments.benchmark)
        plan = replace(plan, verify_section=settings)
    paths = arguments.paths or [plan.dist if plan else Path("dist")]
    flags = WheelSettings(
        python=arguments.python and (RUNNABLE_PYTHONS[arguments.python],),
        test_command=arguments.test_command,
        test_requires=arguments.test_requires and tuple(arguments.test_requires),
    )
    named = [artifact for artifact in (artifacts_of(plan) if plan else ()) if artifact.file]
    # A wheel says in its own name what it is for, and so may come from any build.
    by_name = {each.file.lower(): each for each in named if each.kind is not Kind.WHEEL}
    found = {path: _files_at(path, arguments.target, named) for path in paths}
    if not any(found.values()):
        raise UsageError(f"{paths[0]} holds no wheel, and no file that `lce-build plan` names.")
    # Among other paths, a folder with nothing to verify fails by name.
    files = [file for path, inside in found.items() for file in inside or [path]]
    losses = _compare(files, arguments.like) if arguments.like else ()

    def verify(file: Path) -> Report:
        if not file.is_file():
            raise Rejected(_what_is(file))
        if plan and (artifact := by_name.get(file.name.lower())):
            alone = verify_built(file, artifact, plan, plan.root)
        else:
            alone = verify_artifact(file, plan, flags, by_name)
        report = replace(alone, checks=(*alone.checks, *losses))
        # A failure must outweigh an earlier pass, even if nobody asked to record it. A loss may
        # be intended, and so blocks nothing unasked.
        if arguments.record or (not alone.passed and (file.parent / FOLDER_NAME).is_dir()):
            try:
                write_record(file.parent, report)
            except OSError as error:
                unsaved = Check("saving", False, f"its result is not recorded: {describe(error)}")
                return replace(report, checks=(*report.checks, unsaved))
        return report

    reports = []
    for file in dict.fromkeys(files):
        try:
            report = verify(file)
        except UsageError:
            raise
        except Exception as error:  # No one file may keep the others from being verified.
            report = unverified(file, error)
        reports.append(report)
        if not arguments.json:
            show(report.as_text())
    if arguments.json:
        print(json.dumps(reports_as_json(reports), indent=2))
    if failures := sum(not report.passed for report in reports):
        raise BuildError(f"{failures} of {len(reports)} files failed verification.")


def _what_is(path: Path) -> str:
    if path.is_dir():
        return "it is a folder, and holds no file to verify"
    if path.is_symlink():
        return f"it is a symbolic link to {path.readlink()}, which leads to no file"
    return "it is not a regular file"


def _compare(files: list[Path], earlier: Path) -> tuple[Check, ...]:
    if len({*files}) != 1:
        raise UsageError(f"--like compares one wheel with another, and {len(files)} were given.")
    return compare(files[0], earlier)


def _files_at(path: Path, targets: list[str], named: list[Artifact]) -> list[Path]:
    if os.path.isdir(path):  # noqa: PTH112 (Path's own test raises for a name that is too long.)
        return _files_in(path, targets, named)
    if targets:
        raise UsageError(f"--target picks files from a folder, and {path} is not one.")
    # Windows shells leave patterns to the program.
    if os.path.lexists(path):
        return [path]
    matches = sorted(glob.glob(path.name, root_dir=path.parent))  # noqa: PTH207 (It never raises.)
    if files := [file for name in matches if not os.path.isdir(file := path.parent / name)]:  # noqa: PTH112
        return files
    raise UsageError(f"there is no {path}. Give a wheel, a program or a folder, such as dist.")


def _files_in(folder: Path, targets: list[str], named: list[Artifact]) -> list[Path]:
    """Lists the release's files, with every wheel unless release.yaml gives the wheels' names."""
    files = {folder / each.file: each.target.name for each in named}
    files |= {
        folder / each.file: "" for each in named if each.kind is Kind.IMAGE
    }  # No one target's.
    if all(artifact.kind is not Kind.WHEEL for artifact in named):
        wheels = sorted(folder.glob("*.[wW][hH][lL]"))
        files |= {wheel: Inspection.target_of(wheel) for wheel in wheels}
        if "macos-universal2" not in targets:  # Then Apple silicon's runner verifies those.
            files = {file: name.replace("universal2", "arm64") for file, name in files.items()}
    for target in targets:
        if target not in PLATFORMS:
            raise UsageError(f"there is no target '{target}'. {suggest(target, PLATFORMS)}")
        own = [file for file in files if files[file] == target]
        if missing := [file.name for file in own if not os.path.lexists(file)]:
            raise BuildError(f"{folder} lacks {' and '.join(missing)}. Build or download it first.")
        if not own:
            raise BuildError(f"{folder} has no wheel for {target}. Build or download it first.")
    chosen = (file for file in files if not targets or files[file] in targets)
    return list(filter(os.path.lexists, chosen))
