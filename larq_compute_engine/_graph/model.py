"""Tensors, ops and graphs. Each is equal only to itself."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy.typing as npt

from larq_compute_engine._graph.tables import RawTable

Array = npt.NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Origin:
    """The TensorFlow node whose values a tensor holds. It is not stored in the file."""

    node: str
    levels: tuple[float, float] | None = None
    """If the tensor is packed, the node's values where a bit is 0 and where it is 1."""
    plane_weights: tuple[int, ...] = (1,)
    """With several bit planes, how many times that difference a bit of each adds."""
    channels: int | None = None
    """In each plane, if they may not be the node's last axis."""
    part: int = 0
    """Which of several tensors this is, if the planes are stored apart."""


@dataclass(frozen=True)
class Blocks:
    """Blockwise quantization, whose scales and zero points are tensors of their own."""

    scales: "Tensor"
    zero_points: "Tensor | None"
    sizes: dict[str, Any]


@dataclass(eq=False)
class Tensor:
    name: str
    shape: Shape
    type: str = "float32"
    data: Array | None = field(default=None, repr=False)
    scales: tuple[float, ...] = ()
    zero_points: tuple[int, ...] = ()
    quantized_axis: int = 0
    signature: Shape = ()
    """The shape with -1 for each axis that is open, if any is."""
    has_rank: bool = True
    is_variable: bool = False
    sparsity: dict[str, Any] | None = field(default=None, repr=False)
    """If it is given, `data` holds the file's bytes, which only LiteRT can interpret."""
    blocks: Blocks | None = field(default=None, repr=False)
    origin: Origin | None = None
    twin: "Tensor | None" = field(default=None, repr=False)
    """The tensor of `Graph.unrounded` that this one stands for."""
    offset: float = 0
    """By how much the values are meant to exceed the twin's."""
    producer: "Op | None" = field(default=None, init=False, repr=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dynamic(self) -> bool:
        return -1 in self.signature or not (self.has_rank or self.shape or self.data is not None)


@dataclass(eq=False)
class Op:
    kind: str
    """The builtin op's name in TFLite's schema, or the custom code."""
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: dict[str, Any] = field(default_factory=dict)
    version: int = 1
    is_custom: bool = False
    opaque_options: tuple[int, RawTable] | bytes | None = None
    """Options that nothing here needs to understand: a builtin op's type and table, or bytes."""
    intermediates: list[Tensor] = field(default_factory=list)

    def __post_init__(self) -> None:
        for tensor in self.outputs:
            tensor.producer = self

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def operands(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor is not None]

    def input(self, position: int = 0) -> Tensor:
        tensor = self.inputs[position]
        assert tensor is not None
        return tensor

    def constant(self, position: int) -> Array | None:
        """The values of an input, unless it is absent or computed."""
        tensor = self.inputs[position] if position < len(self.inputs) else None
        return None if tensor is None else tensor.data


@dataclass(eq=False)
class Graph:
    inputs: list[Tensor]
    outputs: list[Tensor]
    ops: list[Op]
    """In the order that they run."""
    input_keys: list[str] = field(default_factory=list)
    output_keys: list[str] = field(default_factory=list)
    """The names in the file's signature, in the tensors' order. Empty if it has none."""
    subgraphs: list["Graph"] = field(default_factory=list)
    """The bodies of loops and branches, which ops number from 1."""
    resets_state: bool = False
    """Every run is meant to start its fused recurrent ops from zero. Otherwise, that is unknown."""
    unrounded: "Graph | None" = field(default=None, repr=False)
    """The graph from before the converter made its ops int8. It is not stored in the file."""

    def copy(self) -> "Graph":
        """New ops and tensors, in the same order. The constants' values are shared."""
        new = {tensor: replace(tensor) for tensor in self.tensors()}
        ops = [
            replace(
                op,
                inputs=[x and new[x] for x in op.inputs],
                outputs=[new[x] for x in op.outputs],
                options=dict(op.options),
            )
            for op in self.ops
        ]
        inputs, outputs = ([new[x] for x in side] for side in (self.inputs, self.outputs))
        return replace(self, inputs=inputs, outputs=outputs, ops=ops)

    def tensors(self) -> list[Tensor]:
        used = (t for op in self.ops for t in (*op.operands, *op.outputs, *op.intermediates))
        return list(dict.fromkeys([*self.inputs, *used, *self.outputs]))

    def activations(self) -> list[Tensor]:
        """The tensors that each run fills."""
        return [*self.inputs, *(tensor for op in self.ops for tensor in op.outputs)]

    def readers(self, tensor: Tensor) -> list[Op]:
        return [op for op in self.ops if tensor in op.inputs]

    def is_read_once(self, tensor: Tensor) -> bool:
        return self.outputs.count(tensor) + sum(op.inputs.count(tensor) for op in self.ops) == 1

    def part(self, ops: list[Op], outputs: Iterable[Tensor]) -> "Graph":
        """A graph of some of the ops, whose inputs are whatever those need from the rest."""
        outputs = list(outputs)
        written = {tensor for op in ops for tensor in op.outputs}
        needed = dict.fromkeys([*(tensor for op in ops for tensor in op.operands), *outputs])
        filled = set(self.activations())
        inputs = [tensor for tensor in needed if tensor in filled and tensor not in written]
        return replace(self, inputs=inputs, outputs=outputs, ops=ops, input_keys=[], output_keys=[])

    def make_names_unique(self) -> None:
        taken: set[str] = set()
        for tensor in dict.fromkeys([*self.activations(), *self.tensors()]):
            stem, number = tensor.name, 1
            while tensor.name in taken:
                number += 1
                tensor.name = f"{stem}#{number}"
            taken.add(tensor.name)
