"""Runs a graph while it is being converted."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from larq_compute_engine._fallback import INSTALL, lacking_ops
from larq_compute_engine._graph import Array, Graph, Shape, Tensor, write
from larq_compute_engine._interpreter import Interpreter
from larq_compute_engine._model import Model
from larq_compute_engine.converter.passes.open_axes import data_dependent, has_open_inputs

__all__ = ["INSTALL", "Runner", "measure_ranges", "ops_for_litert"]


class Runner:
    """Gives the values of the `wanted` tensors. Open axes take the sizes of the inputs."""

    def __init__(self, graph: Graph, wanted: Iterable[Tensor]) -> None:
        self._wanted = list(dict.fromkeys(wanted))
        self._is_open = has_open_inputs(graph)
        self._file = write(replace(graph, outputs=self._wanted, output_keys=[]))
        self._loaded: tuple[list[Shape], Model] | None = None

    def __call__(self, inputs: Sequence[Array]) -> dict[Tensor, Array]:
        shapes = [array.shape for array in inputs]
        if self._loaded is None or self._loaded[0] != shapes:
            chosen = shapes if self._is_open else None
            self._loaded = (
                shapes,
                Interpreter(self._file, input_shapes=chosen, stateful=False)._model,
            )
        return dict(zip(self._wanted, self._loaded[1].run(inputs), strict=True))


def measure_ranges(
    graph: Graph, batches: Iterable[Sequence[Array]]
) -> dict[Tensor, tuple[float, float]]:
    """The least and the greatest finite value of each float tensor, and zero."""
    excepted = data_dependent(graph)
    tensors = [x for x in graph.activations() if x.type == "float32" and x not in excepted]
    ranges = dict.fromkeys(tensors, (0.0, 0.0))
    run = Runner(graph, tensors)
    for batch in batches if tensors else ():
        for tensor, values in run(batch).items():
            low, high = ranges[tensor]
            is_finite = np.isfinite(values)
            ranges[tensor] = (
                float(values.min(initial=low, where=is_finite)),
                float(values.max(initial=high, where=is_finite)),
            )
    return ranges


def ops_for_litert(graph: Graph) -> list[str]:
    """Each kind of op that the engine cannot run, with the first layer that has it."""
    layers: dict[str, str] = {}
    for op in lacking_ops(graph):
        layers.setdefault(op.kind, (op.outputs or op.operands)[0].name)
    return [f"{kind}, in {layer}" for kind, layer in layers.items()]
