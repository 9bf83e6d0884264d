"""The source graph, with each quantizer's input open to a nudge, and its output replaced."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
import tensorflow as tf

from larq_compute_engine._graph import Array, Shape
from larq_compute_engine.converter.frontend import layers
from larq_compute_engine.converter.frontend.freezing import FrozenModel
from larq_compute_engine.converter.frontend.stock_converter import session

_DECIDING_NODES = {"Sign", "Round", "Greater", "GreaterEqual", "Less", "LessEqual"}
_CLIPPING_NODES = {"Relu", "Relu6", "Maximum", "Minimum"}
_FLOAT = tf.float32.as_datatype_enum
_QUANTIZER_DEPTH = 5


class GuidedSource:
    def __init__(self, source: FrozenModel, quantizers: list[str]) -> None:
        self._source = source
        self._quantizers = quantizers
        self._theirs = [f"{name}:0" for name in quantizers]
        self._shapes = _shapes(source, self._theirs)
        self._graph_def = type(source.graph_def)()
        self._graph_def.CopyFrom(source.graph_def)
        self._nodes = {node.name: node for node in self._graph_def.node}
        computed = layers.downstream(source.graph_def, (x.op.name for x in source.inputs))
        self._ours = self._replace_outputs(computed)
        self._nudges = self._add_nudges(computed)
        self._session = session(self._graph_def)

    def close(self) -> None:
        self._session.close()

    def run(
        self, inputs: Sequence[Array], ours: Sequence[Array], tolerance: float
    ) -> tuple[list[Array], list[Array]]:
        """The outputs that follow from our values, and where no nudge explains those values."""
        ours = [_trim(values, shape) for values, shape in zip(ours, self._shapes, strict=True)]
        names = [*(x.name for x in self._source.inputs), *self._ours]
        feeds = dict(zip(names, [*inputs, *ours], strict=True))
        outputs, exact, before = self._session.run(
            [[x.name for x in self._source.outputs], self._theirs, self._nudges],
            feeds | dict.fromkeys(self._nudges, 0),
        )
        if all(map(np.array_equal, ours, exact)):
            return outputs, [np.zeros(shape, bool) for shape in self._shapes]
        sizes = {key: np.abs(x[np.isfinite(x)]).max(initial=0) for key, x in before.items()}
        up, down = (
            self._session.run(self._theirs, feeds | {key: share * x for key, x in sizes.items()})
            for share in (tolerance, -tolerance)
        )
        return outputs, [
            (values < np.min(allowed, axis=0)) | (values > np.max(allowed, axis=0))
            for values, *allowed in zip(ours, exact, up, down, strict=True)
        ]

    def _add(self, name: str, op: str, *inputs: str) -> str:
        node = self._graph_def.node.add(name=name, op=op, input=inputs)
        node.attr["T" if inputs else "dtype"].type = _FLOAT
        return f"{name}:0"

    def _replace_outputs(self, computed: set[str]) -> list[str]:
        ours = [self._add(f"{name}/lce_ours", "Placeholder") for name in self._quantizers]
        # The converter merges the quantizers of layers that read the same tensor.
        by_recipe = dict(zip(map(self._recipe, self._quantizers), ours, strict=True))
        kinds = {self._nodes[name].op for name in self._quantizers}
        replaced = {
            name: by_recipe.get(self._recipe(name))
            for name, node in self._nodes.items()
            if node.op in kinds and name in computed
        }
        for node in self._nodes.values():
            node.input[:] = [replaced.get(x.removesuffix(":0")) or x for x in node.input]
        return ours

    def _recipe(self, name: str, depth: int = _QUANTIZER_DEPTH) -> Hashable:
        """Equal only for nodes that compute the same."""
        node = self._nodes.get(name)
        if node is None or not depth or node.op == "Placeholder":
            return name
        settings = {key: hash(value.SerializeToString()) for key, value in node.attr.items()}
        operands = (self._recipe(x, depth - 1) for x in node.input)
        return node.op, *sorted(settings.items()), *operands

    def _add_nudges(self, computed: set[str]) -> dict[str, str]:
        """Returns each nudge's placeholder, with the tensor that it is added to."""
        nudges: dict[str, str] = {}
        for node in self._nodes.values():
            is_float = "T" in node.attr and node.attr["T"].type == _FLOAT
            if node.op not in _DECIDING_NODES or node.name not in computed or not is_float:
                continue
            # After a ReLU, a nudge would also move all the values that are clearly negative.
            while (before := self._nodes.get(node.input[0])) and before.op in _CLIPPING_NODES:
                node = before
            if f"{node.name}/lce_nudge:0" not in nudges:
                x, nudge = node.input[0], self._add(f"{node.name}/lce_nudge", "Placeholder")
                nudges[nudge] = x if ":" in x else f"{x}:0"
                node.input[0] = self._add(f"{node.name}/lce_nudged", "AddV2", x, nudge)
        return nudges


def _shapes(source: FrozenModel, tensors: list[str]) -> list[Shape]:
    inferred = [source.outputs[0].graph.get_tensor_by_name(name).shape for name in tensors]
    if all(shape.is_fully_defined() for shape in inferred):
        return [tuple(shape) for shape in inferred]
    with session(source.graph_def) as plain:
        zeros = {x.name: np.zeros(x.shape, x.dtype.as_numpy_dtype) for x in source.inputs}
        return [values.shape for values in plain.run(tensors, zeros)]


def _trim(values: Array, shape: Shape) -> Array:
    """Drops any spare bits."""
    rows = values.reshape(math.prod(shape[:-1]), -1)
    return rows[:, : shape[-1] if shape else 1].reshape(shape)
