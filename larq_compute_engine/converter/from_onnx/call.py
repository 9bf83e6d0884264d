"""One ONNX node, as the functions that translate it see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
import numpy.typing as npt

from larq_compute_engine._graph import Array, Op, Shape, Tensor
from larq_compute_engine._graph.tables import Field, RawTable, write_table
from larq_compute_engine.converter.passes import ops


class Unsupported(ValueError):
    """Says what of a node has no form in TFLite."""


@dataclass(frozen=True)
class Call:
    kind: str
    name: str
    inputs: Sequence[Tensor | None]
    attributes: dict[str, Any]
    given: Sequence[Array | None]
    """Its inputs in ONNX Runtime, in a trial."""
    results: Sequence[Array]
    opset: int

    @property
    def x(self) -> Tensor:
        return self.operands[0]

    @property
    def operands(self) -> list[Tensor]:
        return [x for x in self.inputs if x]

    @property
    def shape(self) -> Shape:
        return tuple(self.results[0].shape)

    def constant(self, position: int, attribute: str = "") -> Array | None:
        """Returns an input that must be constant, or the attribute that it was in older opsets."""
        x = self.inputs[position] if position < len(self.inputs) else None
        if x and x.data is None:
            raise Unsupported(f"its input {position + 1} is computed, and must be constant")
        if x is None and attribute in self.attributes:
            return np.array(self.attributes[attribute])
        return x.data if x else None

    def axis(self, default: int = 0) -> int:
        return int(self.attributes.get("axis", default) % len(self.x.shape))

    def require(self, **allowed: object) -> None:
        """Refuses any other value of these attributes."""
        for name, value in allowed.items():
            if np.any(np.asarray(given := self.attributes.get(name, value)) != value):
                raise Unsupported(f"it has {name} = {given}")

    def emit(
        self,
        kind: str,
        inputs: ops.Inputs,
        shape: Shape | None = None,
        type: str = "",
        **options: Any,
    ) -> Tensor:
        """Makes an op. By default it has the node's shape, and its first input's type."""
        first = next(x for x in inputs if x)
        output = Tensor(self.name, self.shape if shape is None else shape, type or first.type)
        return ops.apply(kind, inputs, output, **options)


def integers(values: npt.ArrayLike) -> Tensor:
    return ops.constant("indices", values, "int32")


def with_options(x: Tensor, member: int, fields: dict[int, tuple[str, Any]]) -> Tensor:
    """Gives an op the options that no pass reads: their union's member, and each typed field."""
    builder = flatbuffers.Builder()
    layout = {number: Field(str(number), kind) for number, (kind, _) in fields.items()}
    builder.Finish(
        write_table(builder, layout, {str(n): value for n, (_, value) in fields.items()})
    )
    contents = bytes(builder.Output())
    op: Op | None = x.producer
    assert op
    op.opaque_options = member, RawTable.at(contents, int.from_bytes(contents[:4], "little"))
    return x
