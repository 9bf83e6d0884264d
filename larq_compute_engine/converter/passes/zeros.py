"""Makes a binarizer of each sign whose input is never zero. Any other has three values."""

from collections.abc import Sequence

import numpy as np

from larq_compute_engine._graph import Array, Graph, Op, Tensor
from larq_compute_engine.converter.passes import ops, values
from larq_compute_engine.converter.passes.binarizers import binarizer
from larq_compute_engine.converter.passes.low_bit_weights import ROUNDING, LowBitWeights
from larq_compute_engine.converter.passes.packing import crossing_of
from larq_compute_engine.converter.passes.reshapes import keeps_channels
from larq_compute_engine.converter.passes.rewriting import made_by, rewrite

_MOST_VALUES = 256
_LARGEST_COUNT = 2**24


def binarize_signs(graph: Graph, zero_is_positive: bool) -> None:
    def rule(graph: Graph, op: Op) -> Tensor | None:
        if op.kind != "SIGN" or op.output.type != "float32":
            return None
        is_binary = zero_is_positive or not _may_be_zero(op.input())
        return binarizer(op, op.input(), 1, -1) if is_binary else None

    rewrite(graph, rule)


def _may_be_zero(x: Tensor) -> bool:
    if (found := values.levels(x, _MOST_VALUES)) is not None:
        return 0 in found
    steps: list[values.Step] = []
    while before := x.producer:
        if step := values.step_to(x):
            steps.insert(0, step)
            x = step.source
            continue
        if activation := before.options.get(ops.ACTIVATION):
            if activation not in values.BOUNDS:
                break
            steps.insert(0, values.Step(x, lambda y: y, activation))
        if made_by(x, "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
            return _reaches_zero(before, steps)
        is_uniform = all(values.image(step, 0) for step in steps)
        keeps = made_by(x, "MAX_POOL_2D") or keeps_channels(before)
        if not (keeps or (is_uniform and made_by(x, *values.MOVERS))):
            break
        x = before.input()
    return True


def _reaches_zero(layer: Op, steps: Sequence[values.Step]) -> bool:
    """A layer of low-bit inputs and weights gives only whole multiples of a unit, and its bias."""
    inputs, weights = values.levels(layer.input(), _MOST_VALUES), layer.constant(1)
    bias = layer.constant(2) if len(layer.operands) > 2 else np.zeros(1, np.float32)
    if not inputs or inputs == {0} or weights is None or bias is None:
        return True
    weights = weights.T if layer.kind == "DEPTHWISE_CONV_2D" else weights
    unit = min(abs(value) for value in inputs if value)
    counts = np.array([*inputs]) / unit
    if np.abs(counts - np.rint(counts)).max() > ROUNDING or not (
        found := LowBitWeights.of(weights)
    ):
        return True
    most = np.abs(found.integers).sum(axis=1, dtype=np.int64) * round(np.abs(counts).max())

    def result(count: Array) -> Array:
        return np.asarray(count * found.scales * unit + bias, np.float32)

    direction, crossing = crossing_of(result, steps, most)
    least = result(direction * np.minimum(crossing, most))  # The least that is not negative.
    for step in steps:
        least = step(least)
    return bool((least == 0).any() or most.max() > _LARGEST_COUNT)
