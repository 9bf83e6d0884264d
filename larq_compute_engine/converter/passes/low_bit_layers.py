"""Turns the layers that one LceBconv2d cannot express into LceLowBitConv2d.

For a target other than "lce", it takes only those that `upstream_forms` will spell in other ops.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from larq_compute_engine._graph import Array, Graph, Op, Tensor, schema
from larq_compute_engine._graph.bit_planes import FORMAT_VERSION, MAX_LEVELS
from larq_compute_engine.converter.passes import ops, upstream_forms, values
from larq_compute_engine.converter.passes.bconv import Bconv
from larq_compute_engine.converter.passes.binary_layers import (
    GEOMETRY,
    ODD_PADDING,
    NotBinary,
    as_image,
    binary_form,
    finish_layer,
    weights_and_bias,
)
from larq_compute_engine.converter.passes.low_bit_inputs import LowBitInput, low_bit_input
from larq_compute_engine.converter.passes.low_bit_weights import LowBitWeights
from larq_compute_engine.converter.passes.open_axes import OPEN
from larq_compute_engine.converter.passes.padding import padding_of, strides
from larq_compute_engine.converter.passes.rewriting import rewrite
from larq_compute_engine.converter.passes.transposed_sizes import output_padding

LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_MAX_DOT_PRODUCT = 2**28
_NEEDS_LCE = "upstream's ops cannot run it quickly; target='lce' can"
_NEARLY_WHOLE = 1e-4

Options = dict[str, Any]


def make_layers_low_bit(graph: Graph, target: str) -> None:
    def rule(graph: Graph, op: Op) -> Tensor | None:
        try:
            return low_bit_form(op, target)
        except NotBinary:
            return None

    rewrite(graph, rule)


def low_bit_form(op: Op, target: str) -> Tensor:
    if op.kind == "BATCH_MATMUL":
        raise NotBinary("it multiplies matrices that are not both binarized")
    if op.kind not in LAYERS:
        raise NotBinary(f"there is no binary form of {op.kind}")
    weights, bias = weights_and_bias(op)
    if op.kind == "DEPTHWISE_CONV_2D":
        weights = weights.transpose(3, 1, 2, 0)
    options = {key: op.options.get(key, 1) for key in GEOMETRY}
    options |= {"padding": schema.VALID, "pad_values": 0, "transposed": 0}
    shape = op.output.shape

    if op.kind == "FULLY_CONNECTED":
        x, weights = low_bit_input(op.input()), weights[:, np.newaxis, np.newaxis]
        x = replace(x, source=as_image(x.source, op))
        shape = (*x.source.shape[:3], len(weights))
    elif op.kind != "TRANSPOSE_CONV":
        x = _padded_input(op, options)
    elif target != "lce" and _tiles_its_output(op):
        return _as_tiles(op, weights, bias, target)
    else:
        x = _transposed_input(op, options)

    if (found := LowBitWeights.of(weights)) is None:
        raise NotBinary(f"its weights do not fit {MAX_LEVELS} evenly spaced levels")
    result = _convolve(op.output.name, shape, x, weights, found, bias, options)
    assert result.producer
    if target != "lce" and not upstream_forms.is_affordable(result.producer):
        merged = _merge_groups(weights, x.source.shape[-1])
        if merged is None or (found := LowBitWeights.of(merged)) is None:
            raise NotBinary(_NEEDS_LCE)
        result = _convolve(op.output.name, shape, x, merged, found, bias, options)
        assert result.producer
        if not upstream_forms.is_affordable(result.producer, merged.size // weights.size):
            raise NotBinary(_NEEDS_LCE)
    return finish_layer(op, result)


def _with_padding(x: LowBitInput, value: float, options: Options) -> LowBitInput | None:
    """The op can pad with the middle of its levels, or with the highest."""
    level, highest = (value - x.offset) / x.slope, x.levels - 1
    for wanted in (0, highest, -highest):
        if abs(level - wanted) <= _NEARLY_WHOLE:
            options["pad_values"] = int(wanted != 0)
            return x.flipped() if wanted < 0 else x
    return None


def _padded_input(op: Op, options: Options) -> LowBitInput:
    padding = padding_of(op)
    x = low_bit_input(padding.source)
    if padding.is_empty:
        return x
    if padding.is_same and (padded := _with_padding(x, padding.value, options)):
        options["padding"] = schema.SAME
        return padded
    if op.options["padding"] != schema.SAME:
        return low_bit_input(op.input())  # The padding is then one more level.
    # Zero may be another of the levels, as it is of a signed integer's.
    if (OPEN, OPEN) in padding.amounts or 0 not in (values.levels(op.input(), MAX_LEVELS) or ()):
        raise NotBinary(ODD_PADDING)
    return low_bit_input(ops.pad(padding.source, padding.amounts))


def _transposed_input(op: Op, options: Options) -> LowBitInput:
    x = _with_padding(low_bit_input(op.input(2)), 0, options)
    if x is None:
        raise NotBinary("zero is neither the middle nor an end of its input's levels")
    rows, columns = output_padding(op)
    options |= {"transposed": 1, "padding": op.options["padding"]}
    options |= {"output_padding_height": rows, "output_padding_width": columns}
    return x


def _tiles_its_output(op: Op) -> bool:
    """Whether each input pixel alone gives a square of the output."""
    size = op.options["stride_height"]
    if {*strides(op), *op.input(1).shape[1:3]} != {size} or size == 1:
        return False
    return output_padding(op) == [size - 1 if op.options["padding"] == schema.SAME else 0] * 2


def _as_tiles(op: Op, weights: Array, bias: Array, target: str) -> Tensor:
    """A 1x1 convolution that gives each square as channels, and DEPTH_TO_SPACE."""
    x, name, size = op.input(2), op.output.name, weights.shape[1]
    filters = weights.transpose(1, 2, 0, 3).reshape(-1, 1, 1, weights.shape[3])
    inputs = [x, ops.constant(name, filters), ops.constant(name, np.resize(bias, len(filters)))]
    options = dict.fromkeys(GEOMETRY, 1) | {"padding": schema.VALID}
    options[ops.ACTIVATION] = op.options[ops.ACTIVATION]
    conv = Op("CONV_2D", list(inputs), [Tensor(name, (*x.shape[:3], len(filters)))], options)
    try:
        tiles = binary_form(conv, target)
    except NotBinary:
        tiles = low_bit_form(conv, target)
    output = Tensor(f"{name}/tiled", op.output.shape)
    return ops.apply("DEPTH_TO_SPACE", [tiles], output, block_size=size)


def _merge_groups(weights: Array, channels: int) -> Array | None:
    """The same layer without groups, which has zeros for the other groups' inputs."""
    depth = weights.shape[-1]
    if not 1 < (groups := channels // depth) <= upstream_forms.MOST_TERMS:
        return None
    group = np.arange(len(weights)) // (len(weights) // groups)
    is_own = np.arange(channels) // depth == group[:, np.newaxis]
    result: Array = np.tile(weights, groups) * is_own[:, np.newaxis, np.newaxis]
    return result


def _convolve(
    name: str,
    shape: tuple[int, ...],
    x: LowBitInput,
    weights: Array,
    found: LowBitWeights,
    bias: Array,
    options: Options,
) -> Tensor:
    channels, (_, rows, columns, depth) = x.source.shape[-1], weights.shape
    options = options | {
        "version": FORMAT_VERSION,
        "channels_in": channels,
        "groups": channels // depth,
        "filter_height": rows,
        "filter_width": columns,
        "input_levels": x.levels,
        "filter_levels": found.levels,
    }
    if upstream_forms.largest_count(options) > _MAX_DOT_PRODUCT:
        raise NotBinary(f"its sums could pass {_MAX_DOT_PRODUCT}")
    # A shift of whole levels stays in integers, so that a sum of zero is exactly zero.
    shift = x.offset / x.slope
    is_whole = abs(shift - round(shift)) <= _NEARLY_WHOLE and abs(round(shift)) < x.levels
    sums, multiplier = found.integers.sum(axis=1, dtype=np.int64), found.scales * x.slope
    offsets = round(shift) * sums if is_whole and round(shift) else None
    bias = bias + multiplier * sums * (0 if is_whole else shift)
    packed = x.emit(f"{name}/input")
    return Bconv(name, shape, packed, found.packed(), multiplier, bias, options, offsets).emit()
