"""What the parts of the check share."""

import math
from dataclasses import dataclass

import numpy as np

from larq_compute_engine._graph import Array, Shape, Tensor

FLOAT_TOLERANCE = 1e-4
"""As a fraction of the tensor's largest value."""
# TensorFlow and TFLite reach the same step of a fake quantizer by different arithmetic.
_LAST_BITS = 1e-6


@dataclass(frozen=True)
class Verdict:
    unguided: list[Array]
    """The outputs of the source on its own."""
    guided: list[Array]
    """The outputs that follow from our values."""
    differs: list[Array]
    """For each quantizer, where our values are not the source's."""
    wrong: list[Array]
    """Where no nudge explains that."""


class Mismatch(RuntimeError):
    pass


@dataclass(frozen=True)
class Count:
    changed: int = 0
    total: int = 0

    @classmethod
    def of(cls, is_changed: Array) -> "Count":
        return cls(int(is_changed.sum()), is_changed.size)

    def __add__(self, other: "Count") -> "Count":
        return Count(self.changed + other.changed, self.total + other.total)

    def __str__(self) -> str:
        return f"{self.changed:,} of {self.total:,}"


def real(tensor: Tensor, values: Array) -> Array:
    if not tensor.scales:
        return values
    steps = values.astype(np.float32) - tensor.zero_points[0]
    return steps * np.float32(tensor.scales[0]) - np.float32(tensor.offset)


def relative_error(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        return np.inf
    same = (actual == expected) | ((actual != actual) & (expected != expected))
    if same.all():
        return 0
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0) or 1
    return float(np.abs(actual[~same].astype(np.float64) - expected[~same]).max() / largest)


def is_outside(values: Array, *allowed: Array) -> Array:
    low, high = np.min(allowed, axis=0), np.max(allowed, axis=0)
    slack = _LAST_BITS * np.abs(high[np.isfinite(high)]).max(initial=0)
    result: Array = (values < low - slack) | (values > high + slack)
    return result


def trimmed(values: Array, shape: Shape) -> Array:
    """Drops any spare bits."""
    rows = values.reshape(math.prod(shape[:-1]), -1)
    return rows[:, : shape[-1] if shape else 1].reshape(shape)
