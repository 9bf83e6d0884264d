"""What can be known about a tensor's values without running the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from larq_compute_engine._graph import Array, Op, Tensor, schema
from larq_compute_engine.converter.passes.ops import ACTIVATION
from larq_compute_engine.converter.passes.rewriting import is_static, made_by

BOUNDS = {schema.RELU: (0, np.inf), schema.RELU_N1_TO_1: (-1, 1), schema.RELU6: (0, 6)}

_UNARY: dict[str, Callable[[Array], Array]] = {
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
    "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
    "TANH": np.tanh,
}
# Their outputs hold only values of their first input.
MOVERS = {
    *("RESHAPE", "EXPAND_DIMS", "SQUEEZE", "TRANSPOSE", "STRIDED_SLICE", "SLICE", "MIRROR_PAD"),
    *("MAX_POOL_2D", "REDUCE_MAX", "RESIZE_NEAREST_NEIGHBOR", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH"),
}


@dataclass(frozen=True)
class Step:
    """An op that applies a monotone function to each channel of one tensor."""

    source: Tensor
    function: Callable[[Array], Array]
    activation: int = schema.NO_ACTIVATION
    """Follows the function."""
    line: tuple[Any, Any] | None = None
    """The function's slope and offset, if it has them."""

    def __call__(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return clamp(self.function(x), self.activation).astype(np.float32)

    @property
    def never_falls(self) -> bool:
        return self.line is None or bool(np.all(self.line[0] >= 0))


def clamp(x: Array, activation: int) -> Array:
    return np.clip(x, *BOUNDS[activation]) if activation in BOUNDS else x


def per_channel(values: Array | None) -> Array | None:
    """A constant as a vector over the last axis, or as one value, if it varies no more."""
    if values is None or values.dtype != np.float32 or not values.size:
        return None
    rows = values.reshape(-1, values.shape[-1] if values.ndim else 1)
    if not (np.isfinite(rows).all() and (rows == rows[0]).all()):
        return None
    return rows[0, :1] if (rows[0] == rows[0, 0]).all() else rows[0]


def scalar(values: Array | None) -> float | None:
    vector = per_channel(values)
    return float(vector[0]) if vector is not None and vector.size == 1 else None


def step_to(tensor: Tensor) -> Step | None:
    op = tensor.producer
    if op is None or not is_static(op):
        return None
    if op.kind in ("ADD", "SUB", "MUL", "DIV", "MINIMUM", "MAXIMUM", "PRELU"):
        return _step_with_constant(op)
    if op.kind == "DEQUANTIZE" and len(op.input().scales) == 1:
        stored = op.input()
        return Step(stored, lambda q: (q - stored.zero_points[0]) * stored.scales[0])
    if op.kind == "QUANTIZE" and op.input().type == "float32" and len(tensor.scales) == 1:
        return Step(op.input(), lambda x: quantize(x, tensor))
    if tensor.type != "float32":
        return None
    if op.kind == "LEAKY_RELU" and (alpha := op.options["alpha"]) >= 0:
        return Step(op.input(), lambda x: np.where(x < 0, x * np.float32(alpha), x))
    return Step(op.input(), _UNARY[op.kind]) if op.kind in _UNARY else None


def _step_with_constant(op: Op) -> Step | None:
    is_left = op.input(0).data is not None
    source, c = op.input(int(is_left)), per_channel(op.constant(int(not is_left)))
    if c is None or source.shape != op.output.shape or source.data is not None:
        return None
    activation = op.options.get(ACTIVATION, schema.NO_ACTIVATION)
    if activation != schema.NO_ACTIVATION and activation not in BOUNDS:
        return None
    match op.kind:
        case "ADD":
            return Step(source, lambda x: x + c, activation, (1.0, c))
        case "SUB" if is_left:
            return Step(source, lambda x: c - x, activation, (-1.0, c))
        case "SUB":
            return Step(source, lambda x: x - c, activation, (1.0, -c))
        case "MUL":
            return Step(source, lambda x: x * c, activation, (c, 0.0))
        case "DIV" if not is_left and c.all():
            return Step(source, lambda x: x / c, activation, (1 / c.astype(np.float64), 0.0))
        case "MINIMUM":
            return Step(source, lambda x: np.minimum(x, c))
        case "MAXIMUM":
            return Step(source, lambda x: np.maximum(x, c))
        case "PRELU" if not is_left and (c >= 0).all():
            return Step(source, lambda x: np.where(x < 0, x * c, x))
    return None


def quantize(x: Array, like: Tensor) -> Array:
    """Rounds half away from zero, as TFLite does. The result is still float."""
    steps = x / np.float32(like.scales[0])
    limits = np.iinfo(like.type)
    rounded = np.trunc(steps + np.copysign(0.5, steps, dtype=np.float64))
    result: Array = np.clip(rounded + like.zero_points[0], limits.min, limits.max)
    return result


def image(step: Step, *values: float) -> list[float] | None:
    """What a step makes of some values, if that is the same in every channel."""
    results = step(np.array(values, np.float32)[:, np.newaxis])
    return results[:, 0].tolist() if results.shape[1] == 1 else None


def value_range(tensor: Tensor) -> tuple[float, float]:
    op = tensor.producer
    if (step := step_to(tensor)) and (ends := image(step, *value_range(step.source))):
        return (-np.inf, np.inf) if np.isnan(ends).any() else (min(ends), max(ends))
    if op and op.kind != "LceBconv2d" and (activation := op.options.get(ACTIVATION)) in BOUNDS:
        return BOUNDS[activation]
    return value_range(op.input()) if op and op.kind in MOVERS else (-np.inf, np.inf)


def levels(tensor: Tensor, most: int = 2) -> frozenset[float] | None:
    """Every value that the tensor can hold, if it comes from quantizers and has at most `most`."""
    op = tensor.producer
    if op is None or not is_static(op):
        return None
    if op.kind == "LceDequantize" and tensor.type == "float32":
        return frozenset({-1.0, 1.0})
    if op.kind in ("SIGN", "ROUND") and tensor.type == "float32":
        low, high = (-1, 1) if op.kind == "SIGN" else np.rint(value_range(op.input())).tolist()
        return frozenset(np.arange(low, high + 1.0).tolist()) if high - low < most else None
    if step := step_to(tensor):
        before = levels(step.source, most)
        after = image(step, *before) if before else None
        return frozenset(after) if after else None

    found: set[float] = set()
    if op.kind in MOVERS:
        sources = [_without_ignored_padding(op)]
    elif op.kind == "CONCATENATION":
        sources = op.operands
    elif op.kind == "SPLIT":
        sources = op.operands[1:]
    elif op.kind in ("PAD", "PADV2") and (value := pad_value(op)) is not None:
        sources, found = op.operands[:1], {value}
    else:
        return None
    for source in sources:
        if (more := levels(source, most)) is None:
            return None
        found |= more
    clamped = frozenset(clamp(np.array([*found]), op.options.get(ACTIVATION, 0)).tolist())
    return clamped if len(clamped) <= most else None


def _without_ignored_padding(op: Op) -> Tensor:
    """Returns its input. A max-pool never picks -inf, if each window has something else."""
    pad = made_by(op.input(), "PADV2") if op.kind == "MAX_POOL_2D" else None
    if not pad or (table := pad.constant(1)) is None or not np.all(pad.constant(2) == -np.inf):
        return op.input()
    spans = [1, op.options["filter_height"], op.options["filter_width"], 1]
    is_ignored = op.options["padding"] == schema.VALID and (table.max(axis=1) < spans).all()
    return pad.input() if is_ignored else op.input()


def pad_value(op: Op) -> float | None:
    return 0.0 if len(op.operands) == 2 else scalar(op.constant(2))
