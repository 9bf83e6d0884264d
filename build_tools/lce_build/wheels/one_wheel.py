"""Builds, finishes and verifies one wheel. Each has a process, whose output is that wheel's log."""

import shutil
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from lce_build.config.cibuildwheel import matches
from lce_build.system.console import say
from lce_build.system.errors import BuildError
from lce_build.system.files import exclusive
from lce_build.system.revision import revision_of
from lce_build.verify.archive import read_metadata
from lce_build.verify.project_tests import tests_of
from lce_build.verify.records import write_record
from lce_build.verify.report import Rejected, Report
from lce_build.verify.wheel import verify_wheel
from lce_build.wheels.backend import BackendFailed, build_with_backend
from lce_build.wheels.finishing import code_in, finish_wheel
from lce_build.wheels.matrix import Matrix, Result, WheelBuild
from lce_build.wheels.reasons import RUNS_ITS_OWN_CODE, reason_in, tolerated_error
from lce_build.wheels.toolchain import Toolchain


def make_wheel(matrix: Matrix, build: WheelBuild) -> Result:
    work = matrix.scratch / build.identifier
    shutil.rmtree(work, ignore_errors=True)  # The governor may have started us again.
    toolchain = Toolchain(build, matrix.lock, work)
    try:
        return _make(matrix, toolchain)
    except (BuildError, Rejected, OSError) as error:
        failure = str(error)
        if toolchain.ran_foreign.exists():
            failure = f"{RUNS_ITS_OWN_CODE} ({Path(toolchain.ran_foreign.read_text()).name})"
        elif isinstance(error, BackendFailed):
            failure = f"{error}: {reason_in(matrix.log_of(build), toolchain)}"
        return Result(build.identifier, failure=failure)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _make(matrix: Matrix, toolchain: Toolchain) -> Result:
    build, top = toolchain.build, toolchain.work / "source"
    log, folder = matrix.log_of(build), matrix.results_of(build)
    built = build_with_backend(toolchain, top, matrix.source.copy_to(top))
    if toolchain.ran_foreign.exists():
        raise BackendFailed  # Whatever it learned from that attempt is wrong.
    required = str(read_metadata(built).requires_python or "")
    if not build.python.meets(required):
        return Result(build.identifier, notes=(f"left out: it requires Python {required}",))

    code, error = code_in(built, toolchain), tolerated_error(log, toolchain)
    if not code and (error or matrix.source.has_native_code() or "-any" not in built.name):
        cause = (
            reason_in(log, toolchain) if error else "nothing failed, so it chose not to compile."
        )
        raise BuildError(f"it fell back to pure Python, and holds no machine code: {cause}")
    notes = [f"its build went on after {error}"] if error else []

    wheel = finish_wheel(built, code, toolchain, folder)
    report = _verify(wheel, matrix, toolchain)
    say(report.as_text())
    sys.stderr.flush()
    if failed := [f"{it.name}: {it.detail}" for it in report.checks if it.passed is False]:
        kept = shutil.move(wheel, matrix.logs / wheel.name)
        raise BuildError(f"verification failed at {failed[0]}\nThe wheel is kept as {kept}")
    write_record(folder, report, revision_of(matrix.source.package))
    notes += [f"{it.name}: {it.detail}" for it in report.checks if it.is_noteworthy]
    tested = any(check.name == "tests" and bool(check.passed) for check in report.checks)
    return Result(build.identifier, wheel.name, report.method.value, "", tuple(notes), tested)


def _verify(wheel: Path, matrix: Matrix, toolchain: Toolchain) -> Report:
    build, top = toolchain.build, toolchain.work / "tested"
    is_skipped = matches(build.identifier, build.settings.test_skip or ())
    settings = replace(build.settings, test_command=None) if is_skipped else build.settings
    # Not the copy that was built in, whose modules could stand in for the wheel's.
    package = matrix.source.copy_to(top) if settings.test_command else top
    # A project's tests may use a fixed port or file, so a target's Pythons take turns.
    turn = exclusive(matrix.scratch / build.platform.name)
    with (
        turn if settings.test_command else nullcontext(),
        tests_of(settings, top, package) as tests,
    ):
        return verify_wheel(wheel, matrix.lock, build.python, tests)
