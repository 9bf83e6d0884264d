"""Moves each LceQuantize as early as it can go, so that layers pass bits to each other."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from larq_compute_engine._graph import Array, Graph, Op, Tensor, schema
from larq_compute_engine.converter.passes import ops, values
from larq_compute_engine.converter.passes.bconv import Bconv
from larq_compute_engine.converter.passes.reshapes import (
    is_plain_reshape,
    keeps_channels,
    simplify_reshape,
)
from larq_compute_engine.converter.passes.rewriting import Rule, made_by, rewrite

_FARTHEST_THRESHOLD = np.float32(1e20)
_POOL_OPTIONS = ("padding", "stride_height", "stride_width", "filter_height", "filter_width")


def pack_activations(graph: Graph, target: str, for_int8: bool = False) -> None:
    rules: list[Rule] = [_skip_unpacking, _before_reshape, _collapse_steps, _threshold]
    if for_int8:
        rules.append(_collapse_steps_of_float_layer)
    if target != "xcore":
        rules += [_before_max_pool, _before_concatenation]
    rewrite(graph, simplify_reshape, *rules)


def _skip_unpacking(graph: Graph, op: Op) -> Tensor | None:
    before = made_by(op.input(), "LceDequantize") if op.kind == "LceQuantize" else None
    return before.input() if before else None


def _before_reshape(graph: Graph, op: Op) -> Tensor | None:
    if op.kind != "LceQuantize" or not (reshape := made_by(op.input(), "RESHAPE")):
        return None
    x = reshape.input()
    whole_words = all(t.shape and t.shape[-1] % ops.WORD_BITS == 0 for t in (x, reshape.output))
    if not (keeps_channels(reshape) or (whole_words and is_plain_reshape(reshape))):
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


def _before_concatenation(graph: Graph, op: Op) -> Tensor | None:
    if op.kind != "LceQuantize" or not (joining := made_by(op.input(), "CONCATENATION")):
        return None
    whole_words = all(x.shape[-1] % ops.WORD_BITS == 0 for x in joining.operands)
    is_plain = joining.output.type == "float32" and not joining.options.get(ops.ACTIVATION)
    is_computed = all(x.data is None for x in joining.operands)
    if not (whole_words and is_plain and is_computed and graph.is_read_once(joining.output)):
        return None
    parts = [ops.binarize(x, f"{x.name}/signs") for x in joining.operands]
    return ops.repeat(joining, parts, name=op.output.name, shape=op.output.shape, type="int32")


def crossing_of(
    function: Callable[[Array], Array], steps: Sequence[values.Step], most: Array
) -> tuple[Array, Array]:
    """For each channel, s and D such that the steps end below zero just where s * d < D.

    They start from function(d), for an integer d within `most` of zero. Every step is monotone, so
    bisection finds D exactly, whatever the steps are.
    """

    def is_negative(d: Array) -> Array:
        y = function(d)
        for step in steps:
            y = step(y)
        return y < 0

    direction = np.where(is_negative(most) & ~is_negative(-most), -1, 1)
    low, high = -most, most + 1
    while (is_open := low < high).any():
        middle = (low + high) // 2
        below = is_negative(direction * middle)
        low, high = np.where(is_open & below, middle + 1, low), np.where(below, high, middle)
    return direction, low


def _binary_crossing(conv: Bconv, steps: Sequence[values.Step]) -> tuple[Array, Array]:
    return crossing_of(conv, steps, np.full(len(conv.bias), conv.largest_dot))


def _path_to(graph: Graph, x: Tensor) -> tuple[Tensor, list[values.Step], list[Op]]:
    """Where the steps, pools and reshapes that serve only `x` start, and what they are."""
    steps, movers = list[values.Step](), list[Op]()
    while (before := x.producer) and graph.is_read_once(x):
        if step := values.step_to(x):
            steps.insert(0, step)
            x = step.source
            continue
        # A maximum can change places only with what never falls.
        is_pool = made_by(x, "MAX_POOL_2D") and all(step.never_falls for step in steps)
        if not (is_pool or keeps_channels(before)):
            break
        x = before.input()
        movers.insert(0, before)
        if activation := before.options.get(ops.ACTIVATION):
            steps.insert(0, values.Step(x, lambda y: y, activation))
    return x, steps, movers


def _binarize_after(x: Tensor, movers: Sequence[Op], name: str) -> Tensor:
    for mover in movers:
        x = _without_activation(mover, [x, *mover.inputs[1:]])
    return ops.binarize(x, name)


def _without_activation(op: Op, inputs: ops.Inputs) -> Tensor:
    result = ops.repeat(op, inputs)
    if result.producer and ops.ACTIVATION in op.options:
        result.producer.options[ops.ACTIVATION] = schema.NO_ACTIVATION
    return result


def _collapse_steps(graph: Graph, op: Op) -> Tensor | None:
    """Replaces the steps between a convolution and a binarizer with a line of the same signs."""
    if op.kind != "LceQuantize":
        return None
    x, steps, movers = _path_to(graph, op.input())
    if not steps or not (conv := Bconv.only_for(graph, x)):
        return None
    direction, crossing = _binary_crossing(conv, steps)
    options = conv.options | ({ops.ACTIVATION: schema.NO_ACTIVATION} if conv.activation else {})
    x = replace(conv, multiplier=direction, bias=0.5 - crossing, options=options).emit()
    return _binarize_after(x, movers, op.output.name)


def float_numbered(number: Array) -> Array:
    """The float32 values in order, with 0 for 0."""
    result: Array = np.copysign(np.abs(number).astype(np.int32).view(np.float32), number)
    return result.astype(np.float32)


def _collapse_steps_of_float_layer(graph: Graph, op: Op) -> Tensor | None:
    """The same for a layer that will be int8, which can keep a threshold only if that is zero."""
    if op.kind != "LceQuantize":
        return None
    x, steps, movers = _path_to(graph, op.input())
    layer = made_by(x, "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    if not layer or not graph.is_read_once(x) or any(y.data is None for y in layer.operands[1:]):
        return None
    if (activation := layer.options[ops.ACTIVATION]) in values.BOUNDS:
        steps.insert(0, values.Step(x, lambda y: y, activation))
    elif activation or not steps:
        return None
    most = np.full(x.shape[-1], _FARTHEST_THRESHOLD.view(np.int32), np.int64)
    direction, crossing = crossing_of(float_numbered, steps, most)
    # A channel that never crosses zero needs no weights.
    is_constant = np.abs(crossing) >= most
    slope = np.where(is_constant, 0, direction)
    threshold = np.where(is_constant, crossing > 0, float_numbered(crossing))
    axis = 3 if layer.kind == "DEPTHWISE_CONV_2D" else 0
    weights, bias = np.moveaxis(np.asarray(layer.constant(1)), axis, -1), layer.constant(2)
    weights, bias = slope * weights, slope * (0 if bias is None else bias) - threshold
    # Only signs matter, so no channel need dwarf the others in the range that they will share.
    sizes = np.maximum(np.abs(weights).reshape(-1, len(bias)).max(axis=0), np.abs(bias) / 16)
    gain = 0.5 ** np.frexp(sizes)[1]
    inputs = [
        layer.input(),
        ops.constant(layer.input(1).name, np.moveaxis(weights * gain, -1, axis)),
        ops.constant(f"{x.name}/bias", bias * gain),
    ]
    return _binarize_after(_without_activation(layer, inputs), movers, op.output.name)


def _threshold(graph: Graph, op: Op) -> Tensor | None:
    """Upstream cannot run this with zero padding. The engine fuses that case when it loads."""
    conv = Bconv.only_for(graph, op.input()) if op.kind == "LceQuantize" else None
    if conv is None or conv.gives_only_float:
        return None
    direction, crossing = _binary_crossing(conv, [])
    used_bits = ops.pack_bits(np.ones(conv.group_channels, bool))
    words = conv.filter ^ np.where(direction[:, np.newaxis] < 0, used_bits, 0)[:, None, None]
    options = conv.options | {ops.ACTIVATION: schema.NO_ACTIVATION}
    # With p bits that differ, d = K - 2p.
    thresholds = (conv.filter_bits - crossing) // 2
    return replace(conv, filter=words, options=options).emit_packed(thresholds)
