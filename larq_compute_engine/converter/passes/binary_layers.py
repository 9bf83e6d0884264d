"""Turns convolutions and dense layers with two-valued inputs and weights into LceBconv2d."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from larq_compute_engine._graph import Array, Graph, Op, Tensor, schema
from larq_compute_engine.converter.passes import ops, values
from larq_compute_engine.converter.passes.bconv import Bconv
from larq_compute_engine.converter.passes.open_axes import OPEN
from larq_compute_engine.converter.passes.padding import Padding, padding_of, spans, strides
from larq_compute_engine.converter.passes.rewriting import is_static, rewrite

# Upstream's allowance. It is enough for a +1 that has been through fake quantization.
TOLERANCE = 0.005
_MAX_FILTER_BITS = 2**23
_SMALL_CORRECTION = 2**16
ODD_PADDING = "its padding is neither 'same' with 0, nor any amount of +1 or -1"
GEOMETRY = ("stride_height", "stride_width", "dilation_height_factor", "dilation_width_factor")


class NotBinary(Exception):
    """Says why a layer gets no binary op."""


@dataclass(frozen=True)
class Signs:
    """A layer's input, as slope * tensor + offset, where the tensor counts only by its sign."""

    tensor: Tensor
    slope: float
    offset: float


def make_layers_binary(graph: Graph, target: str) -> None:
    def rule(graph: Graph, op: Op) -> Tensor | None:
        try:
            return binary_form(op, target)
        except NotBinary:
            return None

    rewrite(graph, rule)


def binary_form(op: Op, target: str) -> Tensor:
    if op.kind not in ("CONV_2D", "FULLY_CONNECTED"):
        raise NotBinary(f"there is no binary form of {op.kind}")
    weights, bias = weights_and_bias(op)
    if op.kind == "FULLY_CONNECTED":
        signs = signs_of(op.input())
        image = as_image(signs.tensor, op)
        signs, padding = Signs(image, signs.slope, signs.offset), Padding(image)
        weights = weights[:, np.newaxis, np.newaxis]
    else:
        padding = padding_of(op)
        signs = signs_of(padding.source)
    return finish_layer(op, _convolve(op, signs, padding, weights, bias, target))


def weights_and_bias(op: Op) -> tuple[Array, Array]:
    weights, position = op.constant(1), 3 if op.kind == "TRANSPOSE_CONV" else 2
    bias = op.constant(position) if len(op.operands) > position else np.zeros(1)
    if weights is None or bias is None or not is_static(op):
        raise NotBinary("its weights or its shapes are not constant")
    activation = op.options[ops.ACTIVATION]
    if activation != schema.NO_ACTIVATION and activation not in ops.ACTIVATION_OPS:
        raise NotBinary(f"it has fused activation {activation}")
    return weights, bias


def finish_layer(op: Op, image: Tensor) -> Tensor:
    """Gives a convolution's result the activation and the shape of the op that it replaces."""
    result, shape = ops.activate(image, op.options[ops.ACTIVATION]), op.output.shape
    if len(shape) == 3 and shape.count(OPEN) > 1:
        return ops.apply(
            "SQUEEZE", [result], Tensor(f"{result.name}/rows", shape), squeeze_dims=[1]
        )
    return ops.reshape(result, shape)


def as_image(x: Tensor, dense: Op) -> Tensor:
    """The input of a dense layer, as that of a 1x1 convolution."""
    if dense.output.shape.count(OPEN) <= 1:
        depth = dense.input(1).shape[1]
        return ops.reshape(x, (1, 1, OPEN if OPEN in x.shape else x.size // depth, depth))
    if len(x.shape) > 4:
        raise NotBinary("its input has more than four axes, and several of them are open")
    return x if len(x.shape) == 4 else ops.expand(x, 1)


def signs_of(x: Tensor) -> Signs:
    found = values.levels(x)
    if found is None:
        raise NotBinary("its input is not binarized")
    base, steps = x, []
    while step := values.step_to(base):
        base = step.source
        steps.append(step)
    if values.levels(base) == frozenset({-1, 1}):
        pair = np.array([1, -1], np.float32)
        for step in reversed(steps):
            pair = step(pair)
        plus, minus = pair.tolist()
    else:
        plus, minus = min(found), max(found)
        base = ops.arithmetic("SUB", (plus + minus) / 2, x, f"{x.name}/centred")
    if plus == minus:
        raise NotBinary(f"its input is always {plus:g}")
    return Signs(base, (plus - minus) / 2, (plus + minus) / 2)


def scales_of(weights: Array) -> Array | None:
    """The one magnitude of each output channel's weights, if there is one."""
    magnitudes = np.abs(weights.reshape(len(weights), -1))
    low, high = magnitudes.min(axis=1), magnitudes.max(axis=1)
    is_binary = np.isfinite(high).all() and (low >= high * (1 - TOLERANCE)).all()
    return (low.astype(np.float64) + high) / 2 if is_binary else None


def _terms(weights: Array) -> list[tuple[Array, Array]]:
    """Packed filters with their scales, which add up to the weights."""
    if (scales := scales_of(weights)) is not None:
        return [(ops.pack_bits(weights < 0), scales)]
    # Two other values, such as 0 and 1, are their mean plus or minus something.
    centres = (weights.min(axis=(1, 2, 3)) + weights.max(axis=(1, 2, 3))) / 2
    centred = weights - centres.reshape(-1, 1, 1, 1)
    if (scales := scales_of(centred)) is None:
        raise NotBinary("its weights are not binary")
    words = ops.pack_bits(centred < 0)
    return [(words, scales), (np.zeros_like(words), centres)]


def _convolve(
    op: Op, signs: Signs, padding: Padding, weights: Array, bias: Array, target: str
) -> Tensor:
    name, terms = op.output.name, _terms(weights)
    channels, group_channels = signs.tensor.shape[-1], weights.shape[-1]
    if group_channels != channels and group_channels % ops.WORD_BITS:
        raise NotBinary(f"each group has {group_channels} input channels, not a multiple of 32")
    if weights[0].size > _MAX_FILTER_BITS:
        raise NotBinary(f"each filter has more than {_MAX_FILTER_BITS} weights")

    options = {key: op.options.get(key, 1) for key in GEOMETRY}
    options |= {
        "channels_in": channels,
        "padding": schema.VALID,
        "pad_values": 0,
        ops.ACTIVATION: 0,
    }
    outside = (padding.value - signs.offset) / signs.slope
    if abs(outside - round(outside)) <= TOLERANCE:
        outside = round(outside)
    is_open = (OPEN, OPEN) in padding.amounts
    if is_open and outside == -1:  # Only SAME can give such amounts, and it has no -1.
        negated = ops.arithmetic("SUB", 0, signs.tensor, f"{name}/negated")
        signs, outside = Signs(negated, -signs.slope, signs.offset), 1
    packed, correction = ops.binarize(signs.tensor, f"{name}/input"), None
    if padding.is_empty:
        pass
    elif padding.is_same and outside in (0, 1):
        if outside == 0 and target == "xcore":
            raise NotBinary("the xcore target has no zero padding; use pad_values=1")
        options |= {"padding": schema.SAME, "pad_values": int(outside)}
    elif is_open:
        raise NotBinary(ODD_PADDING)
    elif outside == -1:
        packed = ops.binarize(ops.pad(signs.tensor, padding.amounts, -1), f"{name}/input")
    else:
        packed = ops.pad(packed, padding.amounts)  # A word of zeros is all +1.
        if outside != 1:
            correction = _correction(op, padding, weights, (outside - 1) * signs.slope)

    shape = op.output.shape if op.kind == "CONV_2D" else (*packed.shape[:3], len(weights))
    bias = bias + signs.offset * weights.sum(axis=(1, 2, 3), dtype=np.float64)
    result, *addends = (
        Bconv(name, shape, packed, words, scales * signs.slope, bias * (i == 0), options).emit()
        for i, (words, scales) in enumerate(terms)
    )
    for addend in filter(None, [*addends, correction]):
        result = ops.arithmetic("ADD", result, addend, f"{name}/sum")
    return result


def _correction(conv: Op, padding: Padding, weights: Array, excess: float) -> Tensor | None:
    """What to add to a one-padded result, if the padding should be greater by `excess`."""
    if OPEN in padding.source.shape[1:3]:
        raise NotBinary(ODD_PADDING)
    outside = np.pad(np.zeros(padding.source.shape[1:3]), padding.amounts[1:3], constant_values=1)
    stride_y, stride_x = strides(conv)
    step_y, step_x = (conv.options[key] for key in GEOMETRY[2:])
    taps = sliding_window_view(outside, spans(conv))[::stride_y, ::stride_x, ::step_y, ::step_x]
    if not taps.any():
        return None
    # Only the rows and columns that touch the padding are stored. The engine adds them up at load.
    touches, sums = np.asarray(taps.any(axis=(2, 3))), weights.sum(axis=3)
    is_edge = np.asarray(touches.all(axis=1))
    boxes = [(rows, slice(0, touches.shape[1])) for rows in _runs(is_edge)]
    boxes += [(rows, columns) for rows in _runs(~is_edge) for columns in _runs(touches[rows.start])]
    if touches.sum() * len(weights) > max(weights.size, _SMALL_CORRECTION):
        raise NotBinary(ODD_PADDING)
    name, parts = f"{conv.output.name}/border", []
    for box in boxes:
        border = np.tensordot(taps[box], sums, ([2, 3], [1, 2])) * excess
        around = [
            (run.start, size - run.stop) for run, size in zip(box, touches.shape, strict=True)
        ]
        stored = ops.constant(name, border[np.newaxis])
        parts.append(ops.pad(stored, [(0, 0), *around, (0, 0)]) if np.any(around) else stored)
    return reduce(lambda a, b: ops.arithmetic("ADD", a, b, name), parts)


def _runs(flags: Array) -> list[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [*map(slice, edges[::2], edges[1::2])]
