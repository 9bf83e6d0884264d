"""Compares a converted model with its source, layer by layer.

In a deep binary network, one rounding error can flip a sign, and that changes all that follows. So
TensorFlow is made to continue from the converted model's values after each quantizer. Those must be
what TensorFlow's own quantizer gives for its input, or for an input within the tolerance of it.
"""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from larq_compute_engine._graph import Array, Graph, Tensor
from larq_compute_engine.converter.frontend import layers
from larq_compute_engine.converter.frontend.freezing import FrozenModel
from larq_compute_engine.converter.frontend.guided import GuidedSource
from larq_compute_engine.converter.passes.ops import unpack_bits
from larq_compute_engine.converter.passes.values import quantize
from larq_compute_engine.tflite.python.interpreter import Interpreter

# Each as a fraction of the tensor's largest value.
FLOAT_TOLERANCE = 1e-4
INT8_TOLERANCE = 0.05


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
    with closing(GuidedSource(source, list(quantizers))) as reference:
        for _ in range(samples):
            inputs = [_random_values(random, tensor) for tensor in graph.inputs]
            found = converted.run(inputs)
            actual = [_real(*pair) for pair in zip(wanted, found, strict=True)]
            ours, outputs = actual[: len(quantizers)], actual[len(quantizers) :]
            real_inputs = [_real(*pair) for pair in zip(graph.inputs, inputs, strict=True)]
            expected, disagreements = reference.run(real_inputs, ours, tolerance)
            for node, wrong in zip(quantizers, disagreements, strict=True):
                if wrong.any():
                    name = layers.readable(node)
                    raise Mismatch(f"{wrong.sum()} of the {wrong.size} values of {name} differ")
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
