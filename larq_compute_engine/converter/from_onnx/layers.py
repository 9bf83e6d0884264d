"""Translates convolutions, matrix products, pools and resizing, each between two transposes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from larq_compute_engine._graph import Array, Shape, Tensor, schema
from larq_compute_engine.converter.from_onnx.call import Call, Unsupported, integers, with_options
from larq_compute_engine.converter.from_onnx.elementwise import combine
from larq_compute_engine.converter.from_onnx.moving import mirror_pad, sliced
from larq_compute_engine.converter.passes import ops
from larq_compute_engine.converter.passes.padding import same_amounts
from larq_compute_engine.converter.passes.transposes import transpose

Pairs = list[tuple[int, int]]

_NONE = (0, 0)
_NEAREST_OPTIONS, _BILINEAR_OPTIONS = 74, 15


def _image(x: Tensor) -> Tensor:
    """Returns it with its channels last. A sequence becomes an image of one row."""
    if len(x.shape) not in (3, 4):
        raise Unsupported(
            f"it has {len(x.shape) - 2} spatial axes, and only 1 or 2 can be converted"
        )
    moved = transpose(x, [0, *range(2, len(x.shape)), 1])
    return moved if len(x.shape) == 4 else ops.expand(moved, 1)


def _image_shape(call: Call) -> Shape:
    batch, channels, *sizes = call.shape
    return (batch, *_for_two_axes(sizes), channels)


def _channels_first(call: Call, image: Tensor) -> Tensor:
    batch, channels, *sizes = call.shape
    return transpose(
        ops.reshape(image, (batch, *sizes, channels)),
        np.argsort([0, *range(2, len(call.shape)), 1]).tolist(),
    )


def _for_two_axes(values: Sequence[int], absent: int = 1) -> list[int]:
    return [absent] * (2 - len(values)) + [*values]


def _setting(call: Call, name: str) -> list[int]:
    return _for_two_axes(call.attributes.get(name, []))


def _pads(call: Call) -> Pairs:
    given = call.attributes.get("pads", [])
    before, after = given[: len(given) // 2], given[len(given) // 2 :]
    return [*zip(_for_two_axes(before, 0), _for_two_axes(after, 0), strict=True)]


def _window(call: Call, x: Tensor, spans: Sequence[int]) -> tuple[Pairs, bool]:
    """Returns the padding that the windows reach, and whether SAME gives that too."""
    amounts, mode, is_same = [], call.attributes.get("auto_pad", "NOTSET"), True
    axes = (x.shape[1:3], _image_shape(call)[1:3], _setting(call, "strides"), spans, _pads(call))
    for size, count, stride, span, (before, _) in zip(*axes, strict=True):
        total = (count - 1) * stride + span - size
        if mode.startswith("SAME"):
            before = max(0, total + (mode == "SAME_LOWER")) // 2
        amounts.append((before, max(0, total - before)))
        is_same &= amounts[-1] == same_amounts(size, stride, span) and count == -(-size // stride)
    return amounts, is_same


def _options(call: Call, *, is_same: bool) -> dict[str, Any]:
    rows, columns = _setting(call, "strides")
    padding = schema.SAME if is_same else schema.VALID
    return {"padding": padding, "stride_height": rows, "stride_width": columns, ops.ACTIVATION: 0}


def _filter(call: Call) -> Array:
    weights = np.asarray(call.constant(1))
    return weights if weights.ndim == 4 else weights[:, :, np.newaxis]


def _bias(call: Call) -> Tensor:
    bias = call.constant(2)
    return ops.constant(f"{call.name}/bias", np.zeros(call.shape[1]) if bias is None else bias)


def _zero_padded(x: Tensor, amounts: Pairs) -> Tensor:
    return ops.pad(x, [_NONE, *amounts, _NONE]) if any(map(any, amounts)) else x


def _convolution(call: Call) -> Tensor:
    x, weights, dilations = _image(call.x), _filter(call), _setting(call, "dilations")
    spans = [(k - 1) * d + 1 for k, d in zip(weights.shape[2:], dilations, strict=True)]
    amounts, is_same = _window(call, x, spans)
    options = _options(call, is_same=is_same and any(map(any, amounts)))
    options |= {"dilation_height_factor": dilations[0], "dilation_width_factor": dilations[1]}
    kind, order = "CONV_2D", (0, 2, 3, 1)
    if weights.shape[1] == 1 < x.shape[-1]:
        kind, order = "DEPTHWISE_CONV_2D", (1, 2, 3, 0)
        options["depth_multiplier"] = len(weights) // x.shape[-1]
    x = x if is_same else _zero_padded(x, amounts)
    inputs = [x, ops.constant(f"{call.name}/weights", weights.transpose(order)), _bias(call)]
    return _channels_first(call, call.emit(kind, inputs, _image_shape(call), **options))


def _transposed_convolution(call: Call) -> Tensor:
    call.require(group=1, dilations=1, auto_pad="NOTSET", output_shape=-1)
    x, weights, shape = _image(call.x), _filter(call), _image_shape(call)
    starts = [before for before, _ in _pads(call)]
    axes = [
        *zip(x.shape[1:3], shape[1:3], _setting(call, "strides"), weights.shape[2:], strict=True)
    ]
    whole = [(size - 1) * stride + span for size, _, stride, span in axes]
    is_same = [*shape[1:3]] != whole and all(
        count == size * stride and start == same_amounts(count, stride, span)[0]
        for start, (size, count, stride, span) in zip(starts, axes, strict=True)
    )
    ends = [
        max(full, start + count)
        for full, start, count in zip(whole, starts, shape[1:3], strict=True)
    ]
    made = shape if is_same else (shape[0], *ends, shape[3])
    filters = ops.constant(f"{call.name}/weights", weights.transpose(1, 2, 3, 0))
    inputs, options = [integers(made), filters, x, _bias(call)], _options(call, is_same=is_same)
    result = call.emit("TRANSPOSE_CONV", inputs, made, "float32", **options)
    assert result.producer
    result.producer.version = 3  # The first with a bias.
    return _channels_first(
        call, result if is_same else sliced(call, result, [0, *starts, 0], shape)
    )


def _pool(call: Call) -> Tensor:
    call.require(dilations=1)
    x, spans = _image(call.x), _setting(call, "kernel_shape")
    amounts, is_same = _window(call, x, spans)
    is_padded, counts_padding = any(map(any, amounts)), call.attributes.get("count_include_pad")
    factors = np.ones((1, 1))
    if call.kind == "MaxPool" and is_padded and not is_same:
        # A mirror adds only values that the window has anyway, so it leaves their range alone.
        sizes = zip(amounts, spans, x.shape[1:3], strict=True)
        fits = all(max(pair) <= min(span // 2, size) for pair, span, size in sizes)
        table = [_NONE, *amounts, _NONE]
        x = mirror_pad(call, x, table, repeats_edge=True) if fits else ops.pad(x, table, -np.inf)
    elif call.kind == "AveragePool" and is_padded:
        counted = _pads(call) if counts_padding else [_NONE, _NONE]
        if counts_padding and call.attributes.get("auto_pad", "").startswith("SAME"):
            counted = amounts
        if not is_same or any(map(any, counted)):
            axes = zip(
                x.shape[1:3], spans, _setting(call, "strides"), amounts, counted, strict=True
            )
            factors = np.outer(*(_uncounted(*axis) for axis in axes))
            x, is_same = _zero_padded(x, amounts), False
    options = _options(call, is_same=is_same and is_padded)
    options |= {"filter_height": spans[0], "filter_width": spans[1]}
    kind = "MAX_POOL_2D" if call.kind == "MaxPool" else "AVERAGE_POOL_2D"
    result = call.emit(kind, [x], _image_shape(call), **options)
    return _channels_first(call, combine(call, "MUL", result, factors[..., np.newaxis]))


def _uncounted(
    size: int, span: int, stride: int, padding: tuple[int, int], counted: tuple[int, int]
) -> Array:
    """Returns each window's size, over that of its part within the axis and the counted padding."""
    starts = np.arange(-padding[0], size + padding[1] - span + 1, stride)
    parts = np.minimum(starts + span, size + counted[1]) - np.maximum(starts, -counted[0])
    return np.asarray(span / parts)


def _dense(call: Call, x: Tensor, weights: Array) -> Tensor:
    """`weights` has a row for each output."""
    filters = ops.constant(f"{call.name}/weights", weights)
    bias = ops.constant(f"{call.name}/bias", np.zeros(len(weights)))
    rows = ops.reshape(x, (x.size // x.shape[-1], x.shape[-1]))
    shape = (rows.shape[0], len(weights))
    result = call.emit("FULLY_CONNECTED", [rows, filters, bias], shape, **ops.NO_ACTIVATION)
    return ops.reshape(result, call.shape)


def _product(call: Call, a: Tensor, b: Tensor) -> Tensor:
    if b.data is not None and b.data.ndim == 2:
        return _dense(call, a, b.data.T)
    if min(len(a.shape), len(b.shape)) < 2:
        raise Unsupported("it multiplies by a vector")
    swapped = [*range(len(b.shape) - 2), len(b.shape) - 1, len(b.shape) - 2]
    return call.emit("BATCH_MATMUL", [a, transpose(b, swapped)], adj_y=True)


def _gemm(call: Call) -> Tensor:
    a, b = (
        transpose(x, (1, 0)) if call.attributes.get(flag) else x
        for x, flag in zip(call.operands, ("transA", "transB"), strict=False)
    )
    result = combine(call, "MUL", _product(call, a, b), call.attributes.get("alpha", 1))
    for addend in call.operands[2:]:
        beta = call.attributes.get("beta", 1)
        scaled = combine(call, "MUL", addend, beta) if addend.data is None else addend.data * beta
        result = combine(call, "ADD", result, scaled)
    return result


def _resize(call: Call) -> Tensor:
    call.require(antialias=0, keep_aspect_ratio_policy="stretch")
    x, shape, mode = _image(call.x), _image_shape(call), call.attributes.get("mode", "nearest")
    origin = call.attributes.get("coordinate_transformation_mode", "half_pixel")
    # TFLite knows only the sizes, and a scale such as 1.5 may not be their ratio.
    scales, axes = call.constant(2), call.attributes.get("axes", slice(None))
    ratios = np.divide(call.shape, call.x.shape)[axes]
    is_exact = scales is None or not scales.size or np.allclose(scales, ratios, 1e-6, 0)
    if not is_exact or (x.shape[0], x.shape[3]) != (shape[0], shape[3]):
        raise Unsupported("it resizes by a scale that gives no whole size, or along another axis")
    inputs = [x, integers(shape[1:3])]
    if mode == "nearest":
        if origin != "asymmetric" or call.attributes.get("nearest_mode") != "floor":
            raise Unsupported("it does not choose its nearest pixels as PyTorch does")
        result = call.emit("RESIZE_NEAREST_NEIGHBOR", inputs, shape)
        return _channels_first(call, with_options(result, _NEAREST_OPTIONS, {0: ("bool", False)}))
    is_centred = origin == "half_pixel" or (
        origin == "pytorch_half_pixel" and min(call.shape[2:]) > 1
    )
    if mode != "linear" or not (is_centred or origin in ("align_corners", "asymmetric")):
        raise Unsupported(f"it has mode = {mode}, with {origin}")
    fields = {2: ("bool", origin == "align_corners"), 3: ("bool", is_centred)}
    result = with_options(call.emit("RESIZE_BILINEAR", inputs, shape), _BILINEAR_OPTIONS, fields)
    return _channels_first(call, result)


def _depth_to_space(call: Call) -> Tensor:
    x, size = _image(call.x), call.attributes["blocksize"]
    if call.attributes.get("mode") == "CRD":  # PyTorch's order of the channels.
        split = ops.reshape(x, (x.size // x.shape[-1], call.shape[1], size * size))
        x = ops.reshape(transpose(split, (0, 2, 1)), x.shape)
    return _channels_first(
        call, call.emit("DEPTH_TO_SPACE", [x], _image_shape(call), block_size=size)
    )


TRANSLATIONS: dict[str, Callable[[Call], Tensor]] = {
    "AveragePool": _pool,
    "Conv": _convolution,
    "ConvTranspose": _transposed_convolution,
    "DepthToSpace": _depth_to_space,
    "Gemm": _gemm,
    "MatMul": lambda call: _product(call, *call.operands),
    "MaxPool": _pool,
    "Resize": _resize,
}
