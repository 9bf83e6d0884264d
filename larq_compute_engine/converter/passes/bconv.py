"""LceBconv2d with real output, in a form that is easy to change."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from larq_compute_engine._graph import Array, Graph, Shape, Tensor, schema
from larq_compute_engine.converter.passes import ops, values
from larq_compute_engine.converter.passes.rewriting import made_by


@dataclass(frozen=True)
class Bconv:
    """clamp(d) * multiplier + bias, where d is the dot product of signs."""

    name: str
    shape: Shape
    packed_input: Tensor
    filter: Array
    multiplier: Array
    bias: Array
    options: dict[str, Any]

    @classmethod
    def only_for(cls, graph: Graph, tensor: Tensor) -> "Bconv | None":
        """The convolution that makes a float tensor, if just one op reads that."""
        op = made_by(tensor, "LceBconv2d")
        if not op or tensor.type != "float32" or not graph.is_read_once(tensor):
            return None
        words, multiplier, bias = (np.asarray(op.constant(i)) for i in (1, 2, 3))
        return cls(tensor.name, tensor.shape, op.input(), words, multiplier, bias, op.options)

    @property
    def activation(self) -> int:
        return int(self.options[ops.ACTIVATION])

    @property
    def is_zero_padded(self) -> bool:
        """Upstream's default kernel runs these only with float output and no activation."""
        return bool(self.options["padding"] == schema.SAME and self.options["pad_values"] == 0)

    @property
    def group_channels(self) -> int:
        groups = self.packed_input.shape[-1] // self.filter.shape[-1]
        return int(self.options["channels_in"] // groups)

    @property
    def filter_bits(self) -> int:
        return int(self.filter.shape[1] * self.filter.shape[2] * self.group_channels)

    def __call__(self, d: Array) -> Array:
        result: Array = values.clamp(d, self.activation).astype(np.float32) * self.multiplier
        return result + self.bias

    def emit(self, **output_changes: Any) -> Tensor:
        multiplier = ops.constant(f"{self.name}/multiplier", self.multiplier)
        bias = ops.constant(f"{self.name}/bias", self.bias)
        return self._apply(
            [multiplier, bias, None], Tensor(self.name, self.shape, **output_changes)
        )

    def emit_packed(self, thresholds: Array) -> Tensor:
        """Sets a bit where more than its threshold of the signs differ."""
        threshold = ops.constant(f"{self.name}/threshold", thresholds, "int32")
        output = Tensor(self.name, ops.packed_shape(self.shape), "int32")
        return self._apply([None, None, threshold], output)

    def _apply(self, rest: ops.Inputs, output: Tensor) -> Tensor:
        words = ops.constant(f"{self.name}/filter", self.filter, "int32")
        return ops.apply("LceBconv2d", [self.packed_input, words, *rest], output, **self.options)
