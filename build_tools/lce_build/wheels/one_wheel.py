"""Builds and finishes one wheel. Each has a process, whose output is that wheel's log."""

import shutil
from pathlib import Path

from lce_build.checkpoint.accesses import Unsavable
from lce_build.config.wheel_builds import WheelBuild
from lce_build.system.disks import describe, full_disk_among
from lce_build.system.errors import BuildError
from lce_build.verify.archive import read_metadata
from lce_build.verify.report import Rejected
from lce_build.wheels.backend import build_with_backend
from lce_build.wheels.before_all import workspace_for
from lce_build.wheels.compilers.common import REFUSED
from lce_build.wheels.finishing import code_in, finish_wheel
from lce_build.wheels.matrix import Matrix, Result
from lce_build.wheels.outside_inputs import outside_inputs
from lce_build.wheels.reasons import RUNS_ITS_OWN_CODE, lost_module, reason_in, tolerated_error
from lce_build.wheels.repair import own_repair_command
from lce_build.wheels.search_paths import without_build_folders
from lce_build.wheels.toolchain import Toolchain
from lce_build.wheels.workspace import BackendFailed


def make_wheel(matrix: Matrix, build: WheelBuild) -> Result:
    work = matrix.scratch / build.identifier
    shutil.rmtree(work, ignore_errors=True)  # The governor may have started us again.
    toolchain = Toolchain(build, matrix.lock, work, matrix.is_staged)
    try:
        return _make(matrix, toolchain)
    except (BuildError, Rejected, OSError) as error:
        failure = str(error) if isinstance(error, Rejected) else describe(error)
        if full := full_disk_among(work, matrix.logs):  # Then the log may lack the cause.
            failure = str(full)
        elif (work / REFUSED).exists():
            failure = (work / REFUSED).read_text()
        elif toolchain.ran_foreign.exists():
            failure = f"{RUNS_ITS_OWN_CODE} ({Path(toolchain.ran_foreign.read_text()).name})"
        elif isinstance(error, BackendFailed):
            failure = f"{error}: {reason_in(matrix.log_of(build), toolchain)}"
        return Result(failure=failure)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _make(matrix: Matrix, toolchain: Toolchain) -> Result:
    build, log = toolchain.build, matrix.log_of(toolchain.build)
    if refusals := build.settings.refusals:
        raise BuildError(" ".join(refusals))
    repair = own_repair_command(build)
    workspace = workspace_for(toolchain, matrix.snapshot)
    built = build_with_backend(workspace)
    if toolchain.ran_foreign.exists() or (toolchain.work / REFUSED).exists():
        raise BackendFailed  # Whatever it learned from that attempt is wrong.
    required = str(read_metadata(built).requires_python or "")
    if not build.python.meets(required):
        return Result(notes=(f"left out: it requires Python {required}",))

    if lost := lost_module(log, toolchain):
        raise BuildError(lost)
    code, error = code_in(built, toolchain), tolerated_error(log, toolchain)
    if not code and (error or matrix.snapshot.has_native_code or "-any" not in built.name):
        cause = (
            reason_in(log, toolchain) if error else "nothing failed, so it chose not to compile."
        )
        raise BuildError(f"it fell back to pure Python, and holds no machine code: {cause}")
    built = without_build_folders(built, code, toolchain)
    wheel, notes = finish_wheel(built, code, repair, workspace, matrix.folder_of(build))
    notes += [f"its build went on after {error}"] if error else []
    inputs = None
    try:
        inputs = outside_inputs(toolchain) if matrix.is_staged else None
    except Unsavable as reason:
        notes.append(f"another stage would build it again: {reason}")
    return Result(str(wheel), notes=tuple(notes), inputs=inputs)
