"""Cross-builds the static program for a board, and runs `lce benchmark` with it."""

import argparse
import os
import sys
from collections.abc import Sequence
from itertools import product

from benchmarks.engine.engines import PROGRAM, Engine
from benchmarks.engine.models import Model
from lce_build.build.options import BuildOptions
from lce_build.config.plan import Plan
from lce_build.release.in_place import build_cmake
from lce_build.system.errors import BuildError
from lce_build.system.process import call


def time_on_board(
    options: argparse.Namespace,
    models: Sequence[Model],
    ours: Engine,
    plan: Plan,
    build_options: BuildOptions,
) -> None:
    os.environ["LCE_LIBRARY"] = str(ours.library)  # The package needs it to be imported at all.
    from larq_compute_engine._cli.benchmark import board_of

    try:
        board = board_of(options)
        assert board
        name = board.program_name()
    except (RuntimeError, ValueError) as error:
        raise BuildError(str(error)) from None
    assert plan.program
    (target,) = (target for target, file in plan.program.files.items() if file == name)
    program = build_cmake(plan, build_options, target) / PROGRAM

    given = {"--ssh": options.ssh, "--adb": options.adb, "--ssh-config": options.ssh_config}
    command = [sys.executable, "-m", "larq_compute_engine", "benchmark", f"--program={program}"]
    command += [f"{flag}={value}" for flag, value in given.items() if value is not None]
    for model, path, threads in product(models, options.kernel_paths, options.threads):
        settings = [f"--kernel-path={path}", f"--threads={threads}", "--profile"]
        if call([*command, *settings, model.file], env=ours.environment()):
            raise BuildError(f"{model.name} did not run on {board.name}, for the reason above.")
