"""Translates arithmetic, activations, comparisons and casts.

Small integers that come from a condition or a quantizer are held as floats, since a binarizer is
often written in those.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np
import numpy.typing as npt

from larq_compute_engine._graph import Tensor, schema
from larq_compute_engine.converter.from_onnx.call import Call, Unsupported, with_options
from larq_compute_engine.converter.passes import ops

Operand = Tensor | npt.ArrayLike

_SAME_NAMES = ("Relu", "Tanh", "Neg", "Abs", "Sqrt", "Exp", "Log", "Sin", "Cos")
_UNARY = {"Sigmoid": "LOGISTIC", "HardSwish": "HARD_SWISH", "Not": "LOGICAL_NOT"} | {
    name: name.upper() for name in (*_SAME_NAMES, "Sign", "Round", "Floor", "Ceil")
}
_ARITHMETIC = {"Add": "ADD", "Sum": "ADD", "Sub": "SUB", "Mul": "MUL", "Div": "DIV", "Pow": "POW"}
_ARITHMETIC |= {"Min": "MINIMUM", "Max": "MAXIMUM", "PRelu": "PRELU"}
_CONDITIONS = {"Equal": "EQUAL", "Greater": "GREATER", "GreaterOrEqual": "GREATER_EQUAL"}
_CONDITIONS |= {
    "Less": "LESS",
    "LessOrEqual": "LESS_EQUAL",
    "And": "LOGICAL_AND",
    "Or": "LOGICAL_OR",
}
_NEUTRAL = {"ADD": 0, "SUB": 0, "MUL": 1, "DIV": 1}
_CLAMPS: dict[tuple[float, float], str] = {
    (0, np.inf): "RELU",
    (0, 6): "RELU6",
    (-1, 1): "RELU_N1_TO_1",
}
_EXACT_IN_FLOAT = 2**24
_GELU_OPTIONS = 116


def combine(call: Call, kind: str, *operands: Operand, type: str = "") -> Tensor:
    """Makes an op that broadcasts. Its constants take the type of the other operands."""
    computed = [x for x in operands if isinstance(x, Tensor) and x.data is None]
    numbers = [x for x in computed if x.type != "bool"]
    common = (
        "float32" if any(x.type == "float32" for x in numbers) else (numbers or computed)[0].type
    )
    common = type if kind == "SELECT_V2" else common
    inputs = [_operand(call, x, common) for x in operands]
    shape = np.broadcast_shapes(*(x.shape for x in inputs))
    if np.broadcast_shapes(*(x.shape for x in computed)) == shape:
        inputs = [*map(_compact, inputs)]
        if kind in _NEUTRAL and np.all(inputs[1].data == _NEUTRAL[kind]):
            return inputs[0]
    options = {ops.ACTIVATION: schema.NO_ACTIVATION} if kind in _NEUTRAL else {}
    return call.emit(kind, inputs, shape, type or common, **options)


def _operand(call: Call, x: Operand, type: str) -> Tensor:
    if isinstance(x, Tensor) and x.data is None:
        return x if x.type in ("bool", type) else cast(call, x, type)
    data = np.asarray(x.data if isinstance(x, Tensor) else x)
    return ops.constant(f"{call.name}/operand", data, "bool" if data.dtype == bool else type)


def _compact(x: Tensor) -> Tensor:
    """Shrinks each axis along which a constant does not vary, as one from `ones_like` does not."""
    if (data := x.data) is None:
        return x
    for axis in range(data.ndim):
        data = first if (data == (first := data.take([0], axis))).all() else data
    return replace(x, shape=data.shape, data=data)


def cast(call: Call, x: Tensor, type: str) -> Tensor:
    return x if x.type == type else call.emit("CAST", [x], x.shape, type)


def _arithmetic(call: Call) -> Tensor:
    if call.kind in ("Div", "Pow") and call.results[0].dtype.kind != "f":
        raise Unsupported("it works on integers")
    return reduce(lambda a, b: combine(call, _ARITHMETIC[call.kind], a, b), call.operands)


def _where(call: Call) -> Tensor:
    branches = call.operands[1:]
    is_small = all(x.data is not None and np.abs(x.data).max() < _EXACT_IN_FLOAT for x in branches)
    types = {x.type for x in branches}
    is_float = "float32" in types or (is_small and "bool" not in types)
    return combine(call, "SELECT_V2", *call.operands, type="float32" if is_float else min(types))


def _cast(call: Call) -> Tensor:
    before, after = np.asarray(call.given[0]).dtype, call.results[0].dtype
    if after == np.float16:
        raise Unsupported("it rounds to half precision")
    if after.kind == "b":
        return call.x if before.kind == "b" else combine(call, "NOT_EQUAL", call.x, 0, type="bool")
    is_kept = before.kind in "iu" and call.x.type == "float32" and np.can_cast(before, after)
    is_float = after.kind == "f" or before.kind == "b" or is_kept
    return cast(call, call.x, "float32" if is_float else after.name)


def _clamp(call: Call, x: Tensor, low: float, high: float) -> Tensor:
    if (low, high) in _CLAMPS and x.type == "float32":
        return call.emit(_CLAMPS[low, high], [x])
    x = combine(call, "MAXIMUM", x, low) if low > -np.inf else x
    return combine(call, "MINIMUM", x, high) if high < np.inf else x


def _clip(call: Call) -> Tensor:
    low, high = call.constant(1, "min"), call.constant(2, "max")
    ends = (-np.inf if low is None else low.item(), np.inf if high is None else high.item())
    return _clamp(call, call.x, *ends)


def _hard_sigmoid(call: Call) -> Tensor:
    scaled = combine(call, "MUL", call.x, call.attributes.get("alpha", 0.2))
    return _clamp(call, combine(call, "ADD", scaled, call.attributes.get("beta", 0.5)), 0, 1)


def _elu(call: Call) -> Tensor:
    call.require(alpha=1)
    return call.emit("ELU", [call.x])


def _gelu(call: Call) -> Tensor:
    is_tanh = call.attributes.get("approximate") == "tanh"
    return with_options(call.emit("GELU", [call.x]), _GELU_OPTIONS, {0: ("bool", is_tanh)})


def _along(call: Call, position: int, axis: int, default: float = 0) -> npt.NDArray[np.float64]:
    """Returns a constant with one value, or one for each index of an axis, ready to broadcast."""
    found = call.constant(position)
    values = np.asarray(default if found is None else found, np.float64)
    return values.reshape(-1, *[1] * (len(call.shape) - axis - 1)) if values.size > 1 else values


def _batch_normalization(call: Call) -> Tensor:
    call.require(training_mode=0)
    scale, bias, mean, variance = (_along(call, position, 1) for position in range(1, 5))
    slope = scale / np.sqrt(variance + call.attributes.get("epsilon", 1e-5))
    return combine(call, "ADD", combine(call, "MUL", call.x, slope), bias - mean * slope)


def _scale_and_zero(call: Call) -> tuple[npt.NDArray[np.float64], npt.NDArray[np.float64]]:
    call.require(block_size=0)
    return _along(call, 1, call.axis(1)), _along(call, 2, call.axis(1))


def _quantize(call: Call) -> Tensor:
    if (type := call.results[0].dtype).kind not in "iu":
        raise Unsupported(f"it gives {type}")
    scale, zero = _scale_and_zero(call)
    rounded = call.emit("ROUND", [combine(call, "DIV", call.x, scale)])
    limits = np.iinfo(type)
    return _clamp(call, combine(call, "ADD", rounded, zero), limits.min, limits.max)


def _dequantize(call: Call) -> Tensor:
    scale, zero = _scale_and_zero(call)
    return combine(call, "MUL", combine(call, "SUB", cast(call, call.x, "float32"), zero), scale)


def _dropout(call: Call) -> Tensor:
    if call.constant(2):
        raise Unsupported("it is in training mode")
    return call.x


TRANSLATIONS: dict[str, Callable[[Call], Tensor]] = {
    **dict.fromkeys(_UNARY, lambda call: call.emit(_UNARY[call.kind], [call.x])),
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(
        _CONDITIONS, lambda call: combine(call, _CONDITIONS[call.kind], *call.operands, type="bool")
    ),
    "Identity": lambda call: call.x,
    "Reciprocal": lambda call: combine(call, "DIV", 1, call.x),
    "LeakyRelu": lambda call: call.emit(
        "LEAKY_RELU", [call.x], alpha=call.attributes.get("alpha", 0.01)
    ),
    "BatchNormalization": _batch_normalization,
    "Cast": _cast,
    "CastLike": _cast,
    "Clip": _clip,
    "DequantizeLinear": _dequantize,
    "Dropout": _dropout,
    "Elu": _elu,
    "Gelu": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "QuantizeLinear": _quantize,
    "Where": _where,
}
