"""Moves each LceQuantize as early as it can go, so that layers pass bits to each other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from larq_compute_engine._graph import Array, Graph, Op, Tensor, schema
from larq_compute_engine.converter.passes import ops, values
from larq_compute_engine.converter.passes.bconv import Bconv
from larq_compute_engine.converter.passes.reshapes import keeps_channels, simplify_reshape
from larq_compute_engine.converter.passes.rewriting import Rule, made_by, rewrite

_POOL_OPTIONS = ("padding", "stride_height", "stride_width", "filter_height", "filter_width")


def pack_activations(graph: Graph, target: str) -> None:
    rules: list[Rule] = [_skip_unpacking, _before_reshape, _collapse_steps, _threshold]
    if target != "xcore":
        rules.append(_before_max_pool)
    rewrite(graph, simplify_reshape, *rules)


def _skip_unpacking(graph: Graph, op: Op) -> Tensor | None:
    before = made_by(op.input(), "LceDequantize") if op.kind == "LceQuantize" else None
    return before.input() if before else None


def _before_reshape(graph: Graph, op: Op) -> Tensor | None:
    if op.kind != "LceQuantize" or not (reshape := made_by(op.input(), "RESHAPE")):
        return None
    x = reshape.input()
    whole_words = all(t.shape and t.shape[-1] % ops.WORD_BITS == 0 for t in (x, reshape.output))
    if not (keeps_channels(reshape) or whole_words):
        return None
    return ops.reshape(ops.binarize(x, op.output.name), op.output.shape)


def _before_max_pool(graph: Graph, op: Op) -> Tensor | None:
    if op.kind != "LceQuantize" or not (pool := made_by(op.input(), "MAX_POOL_2D")):
        return None
    keeps_signs = pool.options[ops.ACTIVATION] in (schema.NO_ACTIVATION, schema.RELU_N1_TO_1)
    if not keeps_signs or not graph.is_read_once(pool.output):
        return None
    output = Tensor(pool.output.name, op.output.shape, "int32")
    options = {key: pool.options[key] for key in _POOL_OPTIONS}
    return ops.apply(
        "LceBMaxPool2d", [ops.binarize(pool.input(), op.output.name)], output, **options
    )


def _crossing(conv: Bconv, steps: Sequence[values.Step]) -> tuple[Array, Array]:
    """For each channel, s and D such that the steps end below zero just where s * d < D.

    Every step is monotone, so bisection finds D exactly, whatever the steps are.
    """

    def is_negative(d: Array) -> Array:
        y = conv(d)
        for step in steps:
            y = step(y)
        return y < 0

    most = np.full(len(conv.bias), conv.filter_bits)
    direction = np.where(is_negative(most) & ~is_negative(-most), -1, 1)
    low, high = -most, most + 1
    while (is_open := low < high).any():
        middle = (low + high) // 2
        below = is_negative(direction * middle)
        low, high = np.where(is_open & below, middle + 1, low), np.where(below, high, middle)
    return direction, low


def _collapse_steps(graph: Graph, op: Op) -> Tensor | None:
    """Replaces the steps between a convolution and a binarizer with a line of the same signs."""
    if op.kind != "LceQuantize":
        return None
    x, steps, movers = op.input(), list[values.Step](), list[Op]()
    while not (conv := Bconv.only_for(graph, x)):
        before = x.producer
        if before is None or not graph.is_read_once(x):
            return None
        if step := values.step_to(x):
            steps.insert(0, step)
            x = step.source
            continue
        # A maximum can change places only with what never falls.
        is_pool = made_by(x, "MAX_POOL_2D") and all(step.never_falls for step in steps)
        if not (is_pool or keeps_channels(before)):
            return None
        x = before.input()
        movers.insert(0, before)
        if activation := before.options.get(ops.ACTIVATION):
            steps.insert(0, values.Step(x, lambda y: y, activation))
    if not steps:
        return None

    direction, crossing = _crossing(conv, steps)
    options = conv.options | {ops.ACTIVATION: schema.NO_ACTIVATION}
    x = replace(conv, multiplier=direction, bias=0.5 - crossing, options=options).emit()
    for mover in movers:
        x = ops.repeat(mover, [x, *mover.inputs[1:]])
        if x.producer and ops.ACTIVATION in x.producer.options:
            x.producer.options[ops.ACTIVATION] = schema.NO_ACTIVATION
    return ops.binarize(x, op.output.name)


def _threshold(graph: Graph, op: Op) -> Tensor | None:
    """Upstream cannot run this with zero padding. The engine fuses that case when it loads."""
    conv = Bconv.only_for(graph, op.input()) if op.kind == "LceQuantize" else None
    if conv is None or conv.is_zero_padded:
        return None
    direction, crossing = _crossing(conv, [])
    used_bits = ops.pack_bits(np.ones(conv.group_channels, bool))
    words = conv.filter ^ np.where(direction[:, np.newaxis] < 0, used_bits, 0)[:, None, None]
    options = conv.options | {ops.ACTIVATION: schema.NO_ACTIVATION}
    # With p bits that differ, d = K - 2p.
    thresholds = (conv.filter_bits - crossing) // 2
    return replace(conv, filter=words, options=options).emit_packed(thresholds)
