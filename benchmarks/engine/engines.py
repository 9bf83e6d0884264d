"""The builds of this engine that a run can time: the checkout's, a wheel's and another commit's."""

import json
import os
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.engine import ROOT
from benchmarks.engine.results import AGAINST, OURS, WHEEL, Program, Step
from lce_build.build.drivers.cmake_pinned import build_targets
from lce_build.build.options import BuildOptions
from lce_build.system.cache import cache_folder, fill_once
from lce_build.system.errors import BuildError, UsageError
from lce_build.system.process import Command, capture
from lce_build.toolchains.refresh import read_current_lock

PROGRAM = "lce_benchmark_model"
BINARY_OP = "LceBconv2d"
_LIBRARY = {"win32": "lce.dll", "darwin": "liblce.dylib"}.get(sys.platform, "liblce.so")
_PROGRAM_STARTS = 5


@dataclass(frozen=True)
class Engine:
    name: str
    python_path: Path
    library: Path
    program: Path

    def environment(self, kernel_path: str = "") -> dict[str, str]:
        paths = {"PYTHONPATH": str(self.python_path), "LCE_LIBRARY": str(self.library)}
        return {**os.environ, **paths, **({"LCE_ISA": kernel_path} if kernel_path else {})}

    def ask(self, command: Command, kernel_path: str = "") -> Any:
        """The JSON that a command prints, with this build as the engine."""
        outcome = capture(command, env=self.environment(kernel_path))
        if not outcome.succeeded:
            raise BuildError(f"{self.name} {outcome.ending}:{outcome.tail}")
        return json.loads(outcome.stdout)

    def run_program(self, model: Path, kernel_path: str, *flags: str) -> Any:
        return self.ask([self.program, f"--graph={model}", "--json", *flags], kernel_path)

    def count_macs(self, model: Path) -> tuple[int, int]:
        """The model's binary multiply-adds, and its others."""
        layers = self._layers(model)
        binary = sum(layer["macs"] for layer in layers if layer["precision"] == "binary")
        return binary, sum(layer["macs"] for layer in layers) - binary

    def merges_binary_ops(self, model: Path) -> bool:
        """Whether some layer is several of the file's binary convolutions, as a ternary one is."""
        once = ["--enable_op_profiling", "--num_runs=1", "--min_secs=0", "--warmup_min_secs=0"]
        steps, layers = self.run_program(model, "", *once)["ops"], self._layers(model)
        run, stored = (sum(BINARY_OP in it["op"] for it in ops) for ops in (steps, layers))
        return run != stored

    def _layers(self, model: Path) -> Any:
        command = [sys.executable, "-m", "larq_compute_engine", "inspect", "--json", str(model)]
        return self.ask(command)["layers"]

    def profile(self, model: Path, kernel_path: str, threads: int, seconds: float) -> Program:
        """Medians of several starts, since one interruption would spoil a step's mean."""
        flags = [f"--num_threads={threads}", "--enable_op_profiling", "--num_runs=1"]
        flags += ["--warmup_min_secs=0", f"--min_secs={seconds}"]
        starts = [self.run_program(model, kernel_path, *flags) for _ in range(_PROGRAM_STARTS)]
        return Program(
            load_seconds=median(start["init_us"] for start in starts) / 1e6,
            peak_mib=max(start["peak_memory_mib"] for start in starts),
            steps=[
                Step(same[0]["op"], same[0]["output"], median(it["mean_us"] for it in same) / 1e6)
                for same in zip(*(start["ops"] for start in starts), strict=True)
            ],
        )


def checkout_engine(cmake_build: Path) -> Engine:
    if not (cmake_build / _LIBRARY).is_file():
        raise UsageError(f"{cmake_build} holds no {_LIBRARY}. Build it, or omit --build.")
    return Engine(OURS, ROOT, cmake_build / _LIBRARY, cmake_build / PROGRAM)


def wheel_engine(wheel: Path, folder: Path) -> Engine:
    try:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
    except zipfile.BadZipFile:
        raise UsageError(f"{wheel} is not a wheel. `nox -s build_wheel` makes one.") from None
    library = folder / "larq_compute_engine" / "lib" / _LIBRARY
    program = next(folder.glob(f"*.data/scripts/{PROGRAM}*"), None)
    if not (program and library.is_file()):
        raise UsageError(f"{wheel} lacks {_LIBRARY} or {PROGRAM}. Name this machine's lce-engine.")
    program.chmod(0o755)
    return Engine(WHEEL, folder, library, program)


def find_commit(revision: str, repository: Path = ROOT) -> str:
    command = ["git", "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"]
    outcome = capture(command, cwd=repository)
    if not outcome.succeeded:
        raise UsageError(f"git knows no commit '{revision}' here. Check the name, or fetch it.")
    return outcome.stdout.strip()


def export_commit(commit: str, repository: Path = ROOT) -> Path:
    """A cached copy of the commit's files. The repository is only read."""

    def export(folder: Path) -> None:
        archive = folder / "commit.zip"
        outcome = capture(["git", "archive", f"--output={archive}", commit], cwd=repository)
        if not outcome.succeeded:
            raise BuildError(f"git cannot export {commit}:{outcome.tail}")
        with zipfile.ZipFile(archive) as files:
            files.extractall(folder)
        archive.unlink()

    return fill_once(cache_folder("benchmark") / "commits" / commit, export)


def commit_engine(commit: str, build_options: BuildOptions) -> Engine:
    """Builds with the checkout's pinned tools, so that only the engine differs."""
    source = export_commit(commit)
    build, lock = source / "build" / "cmake" / "host", read_current_lock(ROOT)
    library, program = build_targets(source, build, ("lce", PROGRAM), None, lock, build_options)
    return Engine(AGAINST, source, library, program)
