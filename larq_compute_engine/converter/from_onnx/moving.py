"""Translates the ops that move values, or reduce some axes."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from larq_compute_engine._graph import Shape, Tensor, schema
from larq_compute_engine.converter.from_onnx.call import Call, Unsupported, integers, with_options
from larq_compute_engine.converter.from_onnx.elementwise import cast, combine
from larq_compute_engine.converter.passes import ops
from larq_compute_engine.converter.passes.transposes import transpose

_REDUCTIONS = {"ReduceMean": "MEAN", "ReduceSum": "SUM", "ReduceMax": "REDUCE_MAX"}
_REDUCTIONS |= {"ReduceMin": "REDUCE_MIN", "ReduceL1": "SUM", "ReduceL2": "SUM"}
_GLOBAL_POOLS = {"GlobalAveragePool": "MEAN", "GlobalMaxPool": "REDUCE_MAX"}
# Members of TFLite's union of options.
_SOFTMAX, _GATHER, _REDUCER, _ARG_MAX, _MIRROR_PAD = 9, 23, 27, 40, 77


def sliced(call: Call, x: Tensor, starts: Sequence[int], shape: Shape) -> Tensor:
    if x.shape == shape:
        return x
    return call.emit("SLICE", [x, integers(starts), integers(shape)], shape)


def mirror_pad(
    call: Call, x: Tensor, amounts: Sequence[Sequence[int]], *, repeats_edge: bool
) -> Tensor:
    shape = tuple(size + sum(pair) for size, pair in zip(x.shape, amounts, strict=True))
    result = call.emit("MIRROR_PAD", [x, integers(amounts)], shape)
    result.name += "/pad"
    return with_options(result, _MIRROR_PAD, {0: ("int8", int(repeats_edge))})


def _pad(call: Call) -> Tensor:
    rank, axes = len(call.shape), call.constant(3)
    amounts = np.zeros((rank, 2), int)
    amounts[slice(None) if axes is None else axes] = np.asarray(call.constant(1)).reshape(2, -1).T
    kept = np.add(call.x.shape, np.minimum(amounts, 0).sum(axis=1))
    x = sliced(call, call.x, np.maximum(-amounts[:, 0], 0).tolist(), tuple(kept.tolist()))
    table, mode = np.maximum(amounts, 0).tolist(), call.attributes.get("mode", "constant")
    if amounts.max() <= 0:
        return x
    if mode == "constant":
        value = call.constant(2)
        return ops.pad(x, table, 0 if value is None else value.item())
    if mode == "reflect" or (mode == "edge" and amounts.max() == 1):
        return mirror_pad(call, x, table, repeats_edge=mode == "edge")
    if mode == "wrap" and (amounts.max(axis=1) <= x.shape).all():
        for axis, (before, after) in enumerate(table):
            x = _wrapped(call, x, axis, before, after) if before or after else x
        return x
    raise Unsupported(f"it pads by {amounts.max()} with mode = {mode}")


def _wrapped(call: Call, x: Tensor, axis: int, before: int, after: int) -> Tensor:
    def sized(size: int) -> Shape:
        return (*x.shape[:axis], size, *x.shape[axis + 1 :])

    size = x.shape[axis]
    parts = [
        sliced(call, x, [start if n == axis else 0 for n in range(len(x.shape))], sized(count))
        for start, count in ((size - before, before), (0, size), (0, after))
        if count
    ]
    shape = sized(before + size + after)
    return call.emit("CONCATENATION", parts, shape, axis=axis, **ops.NO_ACTIVATION)


def _slice(call: Call) -> Tensor:
    starts, rank = np.asarray(call.constant(1)).tolist(), len(call.shape)
    axes, steps = call.constant(3), call.constant(4)
    begin, strides = [0] * rank, [1] * rank
    for number, start in enumerate(starts):
        axis = number if axes is None else int(axes[number])
        strides[axis] = 1 if steps is None else int(steps[number])
        begin[axis] = slice(start, None).indices(call.x.shape[axis])[0]
    if min(strides) < 1:
        raise Unsupported("it steps backwards")
    if max(strides) == 1:
        return sliced(call, call.x, begin, call.shape)
    ends = np.add(begin, np.multiply(np.subtract(call.shape, 1), strides)) + 1
    return call.emit("STRIDED_SLICE", [call.x, integers(begin), integers(ends), integers(strides)])


def split(call: Call) -> list[Tensor]:
    axis, parts = call.axis(), []
    starts = accumulate((result.shape[axis] for result in call.results), initial=0)
    for start, result in zip(starts, call.results, strict=False):
        begin = [start if each == axis else 0 for each in range(result.ndim)]
        parts.append(sliced(call, call.x, begin, result.shape))
    return parts


def _concatenate(call: Call) -> Tensor:
    type = next(x.type for x in call.operands if x.data is None)
    parts = [
        cast(call, x, type) if x.data is None else ops.constant(x.name, x.data, type)
        for x in call.operands
        if x.size
    ]
    return call.emit("CONCATENATION", parts, axis=call.axis(), **ops.NO_ACTIVATION)


def _gather(call: Call) -> Tensor:
    (x, indices), axis = call.operands, call.axis()
    is_known = indices.data is not None
    indices = (
        integers(np.asarray(indices.data) % x.shape[axis])
        if is_known
        else cast(call, indices, "int32")
    )
    return with_options(call.emit("GATHER", [x, indices]), _GATHER, {0: ("int32", axis)})


def _expand(call: Call) -> Tensor:
    if call.x.size == call.results[0].size:
        return ops.reshape(call.x, call.shape)
    result = call.emit("BROADCAST_TO", [call.x, integers(call.shape)])
    assert result.producer
    result.producer.version = 2  # It has no version 1.
    return result


def _reduced(
    call: Call, kind: str, x: Tensor, axes: Sequence[int], *, keeps: bool = True
) -> Tensor:
    axes = sorted(axis % len(x.shape) for axis in axes)
    sizes = [
        1 if axis in axes else size
        for axis, size in enumerate(x.shape)
        if keeps or axis not in axes
    ]
    result = call.emit(kind, [x, integers(axes)], tuple(sizes))
    return with_options(result, _REDUCER, {0: ("bool", keeps)})


def _reduce(call: Call) -> Tensor:
    given = call.constant(1, "axes")
    axes = [] if given is None else given.ravel().tolist()
    x = call.emit("ABS", [call.x], call.x.shape) if call.kind == "ReduceL1" else call.x
    x = combine(call, "MUL", x, x) if call.kind == "ReduceL2" else x
    kind, keeps = _REDUCTIONS[call.kind], bool(call.attributes.get("keepdims", 1))
    if axes or not call.attributes.get("noop_with_empty_axes"):
        x = _reduced(call, kind, x, axes or range(len(x.shape)), keeps=keeps)
    return call.emit("SQRT", [x]) if call.kind == "ReduceL2" else x


def _arg_max(call: Call) -> Tensor:
    call.require(select_last_index=0)
    shape = tuple(np.delete(call.x.shape, call.axis()).tolist())
    result = call.emit("ARG_MAX", [call.x, integers(call.axis())], shape, "int64")
    with_options(result, _ARG_MAX, {0: ("int8", schema.TYPES.index("int64"))})
    return ops.reshape(result, call.shape)


def _softmax(call: Call) -> Tensor:
    rank, is_old = len(call.shape), call.opset < 13
    axis = call.axis(1 if is_old else -1)
    if is_old and axis != rank - 1:
        raise Unsupported("it spans several axes")
    order = [*(each for each in range(rank) if each != axis), axis]
    x = transpose(call.x, order)
    if call.kind == "Softmax":
        result = with_options(call.emit("SOFTMAX", [x], x.shape), _SOFTMAX, {0: ("float32", 1)})
    else:
        result = call.emit("LOG_SOFTMAX", [x], x.shape)
    return transpose(result, np.argsort(order).tolist())


def _normalization(call: Call) -> Tensor:
    is_instance = call.kind == "InstanceNormalization"
    x, axes = call.x, range(2 if is_instance else call.axis(-1), len(call.shape))
    mean = _reduced(call, "MEAN", x, axes)
    variance = _reduced(call, "MEAN", combine(call, "SQUARED_DIFFERENCE", x, mean), axes)
    spread = combine(call, "ADD", variance, call.attributes.get("epsilon", 1e-5))
    x = combine(
        call, "MUL", combine(call, "SUB", x, mean), call.emit("RSQRT", [spread], spread.shape)
    )
    for kind, operand in zip(("MUL", "ADD"), call.operands[1:], strict=False):
        if is_instance:
            shape = (operand.size, *[1] * len(axes))
            data = operand.data
            operand = (
                ops.reshape(operand, shape)
                if data is None
                else ops.constant(operand.name, data.reshape(shape))
            )
        x = combine(call, kind, x, operand)
    return x


def _transpose(call: Call) -> Tensor:
    return transpose(call.x, call.attributes.get("perm", range(len(call.shape))[::-1]))


TRANSLATIONS: dict[str, Callable[[Call], Tensor]] = {
    **dict.fromkeys(
        ("Flatten", "Reshape", "Squeeze", "Unsqueeze"), lambda call: ops.reshape(call.x, call.shape)
    ),
    **dict.fromkeys(
        _GLOBAL_POOLS,
        lambda call: _reduced(call, _GLOBAL_POOLS[call.kind], call.x, range(2, len(call.shape))),
    ),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(("LogSoftmax", "Softmax"), _softmax),
    **dict.fromkeys(("InstanceNormalization", "LayerNormalization"), _normalization),
    "ArgMax": _arg_max,
    "Concat": _concatenate,
    "Expand": _expand,
    "Gather": _gather,
    "Pad": _pad,
    "Slice": _slice,
    "Transpose": _transpose,
}
