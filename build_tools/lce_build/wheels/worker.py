"""The command that the governor runs: `worker MATRIX_FILE WHEELS_AT_ONCE`, or `... IDENTIFIER`.

Targets are built side by side. So are a target's Pythons, once one of them has a wheel: the others
then find its objects in ccache, or are served by that wheel.
"""

import os
import pickle
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from lce_build.config.wheel_builds import WheelBuild
from lce_build.system.console import say
from lce_build.system.disks import full_disk_among
from lce_build.system.errors import exit_code_of
from lce_build.system.process import Outcome, module_command, on_termination
from lce_build.wheels.matrix import Matrix, Result

_STABLE_ABI = re.compile(rb"(?i)abi3|limited.api|py.api")


def _build_target(
    matrix: Matrix, builds: list[WheelBuild], start: Callable[[WheelBuild], Future[Result]]
) -> None:
    """Builds one target's wheels, and takes the results in order so that timing cannot matter."""
    wheels, started = list[str](), dict[str, Future[Result]]()
    is_serial = any(_must_build_serially(matrix.snapshot.project, build) for build in builds)
    for number, build in enumerate(builds):
        for due in [build] if is_serial or not wheels else builds[number:]:
            if due.identifier not in started and not any(map(due.is_served_by, wheels)):
                started[due.identifier] = start(due)
        earlier = next(filter(build.is_served_by, wheels), None)
        own = started[build.identifier].result() if build.identifier in started else Result()
        matrix.report(build, replace(Result(earlier) if earlier else own, is_final=True))
        if own.wheel and not earlier:
            wheels.append(own.wheel)


def _must_build_serially(project: Path, build: WheelBuild) -> bool:
    """Tells whether a target's wheels must be built one at a time.

    A `before_build` may need this machine to itself, and abi3 may start at a later Python.
    """
    files = (project / name for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    texts = [repr(build.settings).encode(), *map(Path.read_bytes, filter(Path.is_file, files))]
    return bool(build.settings.before_build) or any(map(_STABLE_ABI.search, texts))


def _build_in_a_process(matrix: Matrix, build: WheelBuild, matrix_file: Path) -> Result:
    if result := matrix.result_of(build):  # The governor has started the worker again.
        return result
    say(f"==> Building {build.identifier}")
    started = time.monotonic()
    command = [*module_command("lce_build.wheels.worker"), str(matrix_file), build.identifier]
    with matrix.log_of(build).open("wb") as log:
        code = subprocess.call(command, stdout=log, stderr=log)
    result = matrix.result_of(build) or Result(failure=_unreported_failure(matrix, build, code))
    ending = "failed" if result.failure else "is done"
    say(f"==> {build.identifier} {ending} ({time.monotonic() - started:.0f} s)")
    return result


def _unreported_failure(matrix: Matrix, build: WheelBuild, code: int) -> str:
    """Says why a wheel's process ended without a result: a full disk, or its own last words."""
    if full := full_disk_among(matrix.scratch, matrix.logs):
        return str(full)
    outcome = Outcome(code, stderr=matrix.log_of(build).read_bytes().decode(errors="replace"))
    last_line = outcome.tail.rpartition("\n")[2].strip()
    return f"its build {outcome.ending} after: {last_line or 'no output'}{outcome.tail}"


def _run(matrix_file: Path, argument: str) -> None:
    matrix: Matrix = pickle.loads(matrix_file.read_bytes())
    os.chdir(matrix.scratch)
    if argument.isdigit():
        targets = [list(group) for _, group in groupby(matrix.builds, lambda one: one.platform)]
        with ThreadPoolExecutor(int(argument)) as pool, ThreadPoolExecutor(len(targets)) as waiting:

            def start(build: WheelBuild) -> Future[Result]:
                return pool.submit(_build_in_a_process, matrix, build, matrix_file)

            list(waiting.map(lambda builds: _build_target(matrix, builds, start), targets))
        return
    from lce_build.wheels.one_wheel import make_wheel  # The idle parent need not hold all this.

    build = next(build for build in matrix.builds if build.identifier == argument)
    with on_termination(signal.default_int_handler):  # Then its own children are ended too.
        matrix.report(build, make_wheel(matrix, build))


if __name__ == "__main__":
    sys.exit(exit_code_of(lambda: _run(Path(sys.argv[1]), sys.argv[2])))
