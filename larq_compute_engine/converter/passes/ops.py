"""Makes ops. Each function returns a tensor, which joins a graph when a rule offers it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
import numpy.typing as npt

from larq_compute_engine._graph import Array, Op, Shape, Tensor, schema
from larq_compute_engine.converter.passes.open_axes import OPEN

WORD_BITS = 32
ACTIVATION = "fused_activation_function"
NO_ACTIVATION: dict[str, Any] = {ACTIVATION: 0}
ACTIVATION_OPS = {schema.RELU: "RELU", schema.RELU_N1_TO_1: "RELU_N1_TO_1", schema.RELU6: "RELU6"}

Inputs = Sequence[Tensor | None]


def apply(kind: str, inputs: Inputs, output: Tensor, **options: Any) -> Tensor:
    return Op(kind, list(inputs), [output], options, is_custom=kind in schema.LCE_OPS).output


def repeat(op: Op, inputs: Inputs, **output_changes: Any) -> Tensor:
    """The same op on other inputs."""
    output = replace(op.output, origin=None, twin=None, **output_changes)
    return replace(op, inputs=list(inputs), outputs=[output], options=dict(op.options)).output


def constant(name: str, values: npt.ArrayLike, type: str = "float32") -> Tensor:
    data = np.asarray(values, type)
    return Tensor(name, data.shape, type, data)


def arithmetic(
    kind: str, a: Tensor | npt.ArrayLike, b: Tensor | npt.ArrayLike, name: str
) -> Tensor:
    inputs = [x if isinstance(x, Tensor) else constant(f"{name}/operand", x) for x in (a, b)]
    shape = _broadcast(inputs[0].shape, inputs[1].shape)
    return apply(kind, inputs, Tensor(name, shape), **{ACTIVATION: schema.NO_ACTIVATION})


def _broadcast(a: Shape, b: Shape) -> Shape:
    pairs = zip_longest(reversed(a), reversed(b), fillvalue=1)
    return tuple(x * y if 1 in (x, y) else max(x, y) for x, y in pairs)[::-1]


def activate(x: Tensor, activation: int) -> Tensor:
    if activation == schema.NO_ACTIVATION:
        return x
    return apply(ACTIVATION_OPS[activation], [x], Tensor(f"{x.name}/activation", x.shape))


def reshape(x: Tensor, shape: Shape) -> Tensor:
    """At most one axis may be open, unless `x` has the shape already."""
    if x.shape == shape:
        return x
    assert shape.count(OPEN) <= 1
    output = replace(x, name=f"{x.name}/reshape", shape=shape, data=None, origin=None, twin=None)
    return apply("RESHAPE", [x, constant("shape", shape, "int32")], output)


def expand(x: Tensor, axis: int) -> Tensor:
    """Inserts an axis of size 1."""
    shape = (*x.shape[:axis], 1, *x.shape[axis:])
    if shape.count(OPEN) <= 1:
        return reshape(x, shape)
    output = Tensor(f"{x.name}/expanded", shape, x.type)
    return apply("EXPAND_DIMS", [x, constant("axis", axis, "int32")], output)


def pad(x: Tensor, amounts: Sequence[Sequence[int]], value: float = 0) -> Tensor:
    pairs = zip(x.shape, amounts, strict=True)
    shape = tuple(OPEN if size == OPEN else size + sum(pair) for size, pair in pairs)
    inputs = [x, constant("paddings", amounts, "int32")]
    output = Tensor(f"{x.name}/pad", shape, x.type)
    if value == 0:
        return apply("PAD", inputs, output)
    return apply("PADV2", [*inputs, constant("pad_value", value)], output)


def packed_shape(shape: Shape) -> Shape:
    return (*shape[:-1], -(-shape[-1] // WORD_BITS))


def binarize(x: Tensor, name: str) -> Tensor:
    return apply("LceQuantize", [x], Tensor(name, packed_shape(x.shape), "int32"))


def pack_bits(bits: Array) -> Array:
    spare = [(0, 0)] * (bits.ndim - 1) + [(0, -bits.shape[-1] % WORD_BITS)]
    octets = np.packbits(np.pad(bits, spare), axis=-1, bitorder="little")
    return np.ascontiguousarray(octets).view("<i4")


def unpack_bits(words: Array, channels: int) -> Array:
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=channels, bitorder="little").view(bool)
