"""Runs files on this engine and on upstream's, and compares every op: UPSTREAM_PYTHON FILE...

Upstream runs each file as it is, and also a copy in which every op reads this engine's values. It
prints the largest error of each file, as a line of JSON.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from larq_compute_engine import Interpreter
from larq_compute_engine._graph import Array, Graph, Tensor, read, write

TOLERANCE = 1e-4  # Of an op's largest output. Packed outputs must be equal.


def unchain(graph: Graph) -> tuple[list[str], list[str]]:
    """Makes each op read inputs of its own. Returns whose values they need, and the outputs."""
    varying = dict.fromkeys(graph.inputs)
    for op in graph.ops:
        if not varying.keys().isdisjoint(op.operands):  # Upstream leaves some ops on weights.
            varying |= dict.fromkeys(op.outputs)
    stand_ins: dict[Tensor | None, Tensor] = {x: replace(x) for x in varying if graph.readers(x)}
    for op in graph.ops:
        op.inputs = [stand_ins.get(tensor, tensor) for tensor in op.inputs]
    graph.outputs = [tensor for tensor in varying if tensor not in graph.inputs]
    graph.inputs, graph.output_keys = list(stand_ins.values()), []
    return [x.name for x in graph.inputs], [x.name for x in graph.outputs]


def error_of(ours: Array, theirs: Array) -> float:
    if ours.shape != theirs.shape or ours.dtype != np.float32:
        return 0 if np.array_equal(ours, theirs) else np.inf
    return float(np.abs(ours - theirs).max() / (np.abs(theirs).max() or 1))


def main(upstream_python: str, *files: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        expected = {}
        for number, file in enumerate(files):
            graph = read(Path(file).read_bytes())
            graph.make_names_unique()
            image = np.random.default_rng(0).normal(size=graph.inputs[0].shape).astype(np.float32)
            shutil.copy(file, f"{scratch}/{number}-whole.tflite")
            np.savez(f"{scratch}/{number}-whole.inputs.npz", image)
            inputs, outputs = unchain(graph)
            values = Interpreter(file).predict_tensors(image, dict.fromkeys([*inputs, *outputs]))
            Path(f"{scratch}/{number}-ops.tflite").write_bytes(write(graph))
            np.savez(f"{scratch}/{number}-ops.inputs.npz", *(values[name] for name in inputs))
            expected[file] = {name: values[name] for name in outputs}

        # By its path and without PYTHONPATH, so that it imports upstream and not this checkout.
        runner = Path(__file__).with_name("run_upstream.py")
        stems = [str(path.with_suffix("")) for path in Path(scratch).glob("*.tflite")]
        environment = {**os.environ, "PYTHONPATH": ""}
        subprocess.run([upstream_python, runner, *stems], env=environment, check=True)

        largest = {}
        for number, (file, ours) in enumerate(expected.items()):
            theirs = np.load(f"{scratch}/{number}-ops.outputs.npz").values()
            errors = {n: error_of(x, y) for (n, x), y in zip(ours.items(), theirs, strict=True)}
            if wrong := {name: error for name, error in errors.items() if not error <= TOLERANCE}:
                sys.exit(f"{file}: these ops differ from upstream's: {wrong}")
            largest[file] = max(errors.values())
    print(json.dumps(largest))


if __name__ == "__main__":
    main(*sys.argv[1:])
