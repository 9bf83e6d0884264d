"""Compares a converted model with its source, layer by layer.

In a deep binary network, one rounding error can flip a sign, and that changes all that follows. So
TensorFlow is made to continue from the converted model's values after each quantizer. Those must be
what TensorFlow's own quantizer gives for its input, or for an input within the tolerance of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from larq_compute_engine._graph import Array, Graph, Tensor
from larq_compute_engine.converter.frontend import layers
from larq_compute_engine.converter.frontend.freezing import FrozenModel
from larq_compute_engine.converter.frontend.stock_converter import session
from larq_compute_engine.converter.passes.ops import unpack_bits
from larq_compute_engine.converter.passes.values import quantize
from larq_compute_engine.tflite.python.interpreter import Interpreter

# Each as a fraction of the tensor's largest value.
FLOAT_TOLERANCE = 1e-4
INT8_TOLERANCE = 0.05

_DECIDING_NODES = {"Sign", "Round", "Greater", "GreaterEqual", "Less", "LessEqual"}
_CLIPPING_NODES = {"Relu", "Relu6", "Maximum", "Minimum"}


class Mismatch(RuntimeError):
    pass


@dataclass(frozen=True)
class Agreement:
    quantizers: int
    output_error: float
    tolerance: float


def check(source: FrozenModel, graph: Graph, file: bytes, samples: int = 2) -> Agreement:
    """Runs both on seeded random inputs. `file` is the graph, written. Raises Mismatch."""
    is_int8 = any(tensor.type == "int8" for tensor in graph.activations())
    tolerance = INT8_TOLERANCE if is_int8 else FLOAT_TOLERANCE
    quantizers = {tensor.origin.node: tensor for tensor in graph.activations() if tensor.origin}
    wanted = [*quantizers.values(), *graph.outputs]
    converted = Interpreter(file)._exposing(tuple(tensor.name for tensor in wanted))
    random = np.random.default_rng(0)
    largest = 0.0
    with _Guided(source, list(quantizers)) as reference:
        for _ in range(samples):
            inputs = [_random_values(random, tensor) for tensor in graph.inputs]
            found = converted.run(inputs)
            actual = [_real(*pair) for pair in zip(wanted, found, strict=True)]
            ours, outputs = actual[: len(quantizers)], actual[len(quantizers) :]
            real_inputs = [_real(*pair) for pair in zip(graph.inputs, inputs, strict=True)]
            expected = reference.run(real_inputs, ours, tolerance)
            for key, got, right in zip(source.output_keys, outputs, expected, strict=True):
                if not (error := _relative_error(got, right)) <= tolerance:
                    raise Mismatch(f"output '{key}' is off by {error:.1e} of its largest value")
                largest = max(largest, error)
    return Agreement(len(quantizers), largest, tolerance)


def _random_values(random: np.random.Generator, tensor: Tensor) -> Array:
    if tensor.type not in ("float32", "int8"):  # Such as indices, which must be in range.
        return random.integers(0, 2, tensor.shape).astype(tensor.type)
    values = random.normal(size=tensor.shape)
    return np.asarray(quantize(values, tensor) if tensor.scales else values, tensor.type)


def _real(tensor: Tensor, values: Array) -> Array:
    """Packed values come back with their spare bits."""
    if tensor.origin and tensor.origin.levels:
        bits = unpack_bits(values, 32 * values.shape[-1])
        return np.array(tensor.origin.levels, np.float32)[bits.astype(np.intp)]
    if tensor.scales:
        return (values.astype(np.float32) - tensor.zero_points[0]) * np.float32(tensor.scales[0])
    return values


def _relative_error(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        return np.inf
    same = (actual == expected) | ((actual != actual) & (expected != expected))
    if same.all():
        return 0
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0) or 1
    return float(np.abs(actual[~same].astype(np.float64) - expected[~same]).max() / largest)


class _Guided:
    """The source graph, with each quantizer's input open to a nudge, and its output replaced."""

    def __init__(self, source: FrozenModel, quantizers: list[str]) -> None:
        self._source = source
        self._quantizers = quantizers
        graph_def = type(source.graph_def)()
        graph_def.CopyFrom(source.graph_def)
        nodes = {node.name: node for node in graph_def.node}
        computed = layers.downstream(graph_def, (x.op.name for x in source.inputs))
        with session(source.graph_def) as plain:
            zeros = {x.name: np.zeros(x.shape, x.dtype.as_numpy_dtype) for x in source.inputs}
            self._shapes = [x.shape for x in plain.run([f"{q}:0" for q in quantizers], zeros)]

        def add(name: str, op: str, *inputs: str) -> str:
            node = graph_def.node.add(name=name, op=op, input=inputs)
            node.attr["T" if inputs else "dtype"].type = tf.float32.as_datatype_enum
            return name

        replaced = {name: add(f"{name}/lce_ours", "Placeholder") for name in quantizers}
        for node in nodes.values():
            node.input[:] = [replaced.get(x.removesuffix(":0"), x) for x in node.input]

        self._nudged: dict[str, str] = {}
        for node in nodes.values():
            is_float = "T" in node.attr and node.attr["T"].type == tf.float32.as_datatype_enum
            if node.op not in _DECIDING_NODES or node.name not in computed or not is_float:
                continue
            # After a ReLU, a nudge would also move all the values that are clearly negative.
            while (before := nodes.get(node.input[0])) and before.op in _CLIPPING_NODES:
                node = before
            nudge = f"{node.name}/lce_nudge"
            if f"{nudge}:0" not in self._nudged:
                x = node.input[0]
                self._nudged[f"{nudge}:0"] = x if ":" in x else f"{x}:0"
                node.input[0] = add(f"{nudge}d", "AddV2", x, add(nudge, "Placeholder"))
        self._session = session(graph_def)

    def __enter__(self) -> "_Guided":
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def run(self, inputs: Sequence[Array], ours: Sequence[Array], tolerance: float) -> Any:
        """Checks our values at each quantizer, and returns the outputs that follow from them."""
        ours = [_trim(values, shape) for values, shape in zip(ours, self._shapes, strict=True)]
        feeds = {x.name: values for x, values in zip(self._source.inputs, inputs, strict=True)}
        feeds |= {
            f"{q}/lce_ours:0": values for q, values in zip(self._quantizers, ours, strict=True)
        }
        theirs = [f"{name}:0" for name in self._quantizers]
        outputs, exact, before = self._session.run(
            [[x.name for x in self._source.outputs], theirs, self._nudged],
            feeds | dict.fromkeys(self._nudged, 0),
        )
        sizes = {
            key: tolerance * np.abs(x[np.isfinite(x)]).max(initial=0) for key, x in before.items()
        }
        up, down = (
            self._session.run(theirs, feeds | {key: sign * size for key, size in sizes.items()})
            for sign in (1, -1)
        )
        for name, values, *allowed in zip(self._quantizers, ours, exact, up, down, strict=True):
            wrong = (values < np.min(allowed, axis=0)) | (values > np.max(allowed, axis=0))
            if wrong.any():
                raise Mismatch(
                    f"{wrong.sum()} of the {wrong.size} values of {layers.readable(name)} differ"
                )
        return outputs


def _trim(values: Array, shape: tuple[int, ...]) -> Array:
    """Drops any spare bits."""
    rows = int(np.prod(shape[:-1]))
    return values.reshape(rows, -1)[:, : shape[-1] if shape else 1].reshape(shape)
