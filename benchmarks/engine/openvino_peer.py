"""OpenVINO as a peer. It cannot read a binary model, so it runs two that are derived from it."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.engine.contenders import WORKER, Contender, Peer, Profiled
from benchmarks.engine.engines import BINARY_OP, Engine
from benchmarks.engine.models import Model
from benchmarks.engine.results import OPENVINO, OPENVINO_LAYERS, OUR_LAYERS, Series, int8_mode
from lce_build.system.console import say
from lce_build.system.errors import BuildError
from lce_build.system.process import Command, capture

_WORKER = Path(__file__).with_name("openvino_worker.py")
# The most that OpenVINO may use against each kernel path. It has no code for less than SSE4.1.
_INSTRUCTION_SETS = {"portable": "SSE41", "avx2": "AVX2_VNNI", "avx512bw": "AVX512_CORE_VNNI"}


def environment(kernel_path: str = "") -> dict[str, str]:
    # CI turns telemetry off, should the package that sends it ever get into the lock.
    limit = _INSTRUCTION_SETS.get(kernel_path, "ALL")
    return {**os.environ, "CI": "true", "ONEDNN_MAX_CPU_ISA": limit}


@dataclass(frozen=True)
class OpenVino:
    python: Path
    ours: Engine
    model: Model
    scratch: Path

    def contenders(self, kernel_paths: Sequence[str], threads: Sequence[int]) -> list[Contender]:
        return [*self._int8(kernel_paths, threads), *self._layers(kernel_paths, threads)]

    def _int8(self, kernel_paths: Sequence[str], threads: Sequence[int]) -> Iterator[Peer]:
        twin, xml = self.scratch / "twin.tflite", self.scratch / "int8.xml"
        self._derive("float_twin", twin)
        # The twin of a merged layer would be several layers, which would flatter this engine.
        if not twin.exists() or self.ours.merges_binary_ops(self.model.file):
            say(f"OpenVINO's int8 is left out, since {self.model.name} has no float equivalent.")
            return
        self._run([self.python, "-I", _WORKER, "quantize", twin, xml], environment())
        for path in kernel_paths:
            for count in threads:
                command: Command = [self.python, "-I", WORKER, OPENVINO, xml, str(count)]
                yield Peer(Series(OPENVINO, int8_mode(path), count), command, environment(path))

    def _layers(self, kernel_paths: Sequence[str], threads: Sequence[int]) -> Iterator[Profiled]:
        for path in kernel_paths:
            folder = self.scratch / path
            folder.mkdir()
            if not int(self._derive("binary_layers", folder, path)):
                say(f"{self.model.name} has no binary layer that OpenVINO can run.")
                return
            for count in threads:
                for name, timer in ((OUR_LAYERS, self._ours), (OPENVINO_LAYERS, self._theirs)):
                    yield Profiled(Series(name, path, count), partial(timer, path, count))

    def _ours(self, path: str, threads: int, seconds: float) -> float:
        flags = [f"--num_threads={threads}", "--enable_op_profiling", "--num_runs=1"]
        flags += [f"--warmup_min_secs={seconds / 4}", f"--min_secs={seconds}"]
        steps = self.ours.run_program(self.scratch / path / "layers.tflite", path, *flags)["ops"]
        return float(sum(it["mean_us"] for it in steps if BINARY_OP in it["op"])) / 1e6

    def _theirs(self, path: str, threads: int, seconds: float) -> float:
        arguments = ["layers", str(self.scratch / path), str(threads), str(seconds)]
        return float(self._run([self.python, "-I", _WORKER, *arguments], environment(path)))

    def _derive(self, module: str, target: Path, kernel_path: str = "") -> str:
        """In a process of its own, since the package loads the engine's library."""
        command = [sys.executable, "-m", f"benchmarks.engine.{module}"]
        return self._run([*command, self.model.file, target], self.ours.environment(kernel_path))

    def _run(self, command: Command, variables: dict[str, str]) -> str:
        outcome = capture(command, env=variables)
        if not outcome.succeeded:
            raise BuildError(
                f"comparing {self.model.name} with OpenVINO {outcome.ending}:{outcome.tail}\n"
                f"To go on without it, add --without {OPENVINO}."
            )
        return outcome.stdout
