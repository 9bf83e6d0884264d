"""From a graph to the bytes of a .tflite file. Equal constants are stored once."""

import hashlib
from collections.abc import Iterable
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers

from larq_compute_engine._graph import schema
from larq_compute_engine._graph.model import Graph, Op, Tensor
from larq_compute_engine._graph.tables import write_table

Fields = dict[str, Any]

_LARGEST_SHORT_CODE = 127


def write(graph: Graph) -> bytes:
    return _Writer(graph).finish()


class _Writer:
    def __init__(self, main: Graph) -> None:
        self._main = main
        self._graphs = [main, *main.subgraphs]
        constants = (t.data for graph in self._graphs for t in graph.tensors())
        # Growing would copy everything, several times over.
        self._builder = flatbuffers.Builder(
            sum(c.nbytes for c in constants if c is not None) + 2**18
        )
        self._buffers: list[Fields] = [{}]
        self._buffer_of: dict[bytes, int] = {}
        self._codes: dict[tuple[str, bool, int], int] = {}

    def finish(self) -> bytes:
        subgraphs = [self._graph(graph) for graph in self._graphs]
        model = {
            "version": schema.VERSION,
            "codes": [_code(*key) for key in self._codes],
            "subgraphs": subgraphs,
            "description": schema.DESCRIPTIONS[self._main.resets_state],
            "buffers": self._buffers,
            "signatures": self._signatures(subgraphs[0]),
        }
        self._builder.Finish(write_table(self._builder, schema.MODEL, model), schema.IDENTIFIER)
        return bytes(memoryview(self._builder.Bytes)[self._builder.Head() :])

    def _signatures(self, main: Fields) -> list[Fields] | None:
        if not self._main.output_keys:
            return None
        signature: Fields = {"key": schema.SIGNATURE_KEY}
        for side, keys in (("inputs", self._main.input_keys), ("outputs", self._main.output_keys)):
            pairs = zip(keys, main[side], strict=False)
            signature[side] = [{"name": key, "tensor": index} for key, index in pairs]
        return [signature]

    def _graph(self, graph: Graph) -> Fields:
        tensors = graph.tensors()
        blocks = [tensor.blocks for tensor in tensors if tensor.blocks]
        tensors += [x for each in blocks for x in (each.scales, each.zero_points) if x]
        numbers = {tensor: number for number, tensor in enumerate(dict.fromkeys(tensors))}

        def indices(tensors: Iterable[Tensor | None]) -> list[int]:
            return [-1 if tensor is None else numbers[tensor] for tensor in tensors]

        return {
            "tensors": [self._tensor(tensor, numbers) for tensor in numbers],
            "inputs": indices(graph.inputs),
            "outputs": indices(graph.outputs),
            "operators": [
                {
                    "code": self._codes.setdefault(
                        (op.kind, op.is_custom, op.version), len(self._codes)
                    ),
                    "inputs": indices(op.inputs),
                    "outputs": indices(op.outputs),
                    "intermediates": indices(op.intermediates) or None,
                    **self._options(op),
                }
                for op in graph.ops
            ],
        }

    def _tensor(self, tensor: Tensor, numbers: dict[Tensor, int]) -> Fields:
        fields: Fields = {
            "shape": tensor.shape,
            "type": schema.TYPES.index(tensor.type),
            "name": tensor.name,
            "is_variable": tensor.is_variable,
            "signature": tensor.signature or None,
            "has_rank": tensor.has_rank,
            "sparsity": tensor.sparsity,
        }
        if tensor.scales:
            fields["quantization"] = {
                "scales": tensor.scales,
                "zero_points": tensor.zero_points,
                "axis": tensor.quantized_axis,
            }
        if blocks := tensor.blocks:
            zero_points = numbers[blocks.zero_points] if blocks.zero_points else -1
            details = {"scales": numbers[blocks.scales], "zero_points": zero_points, **blocks.sizes}
            fields["quantization"] = {
                "details_type": schema.BLOCKWISE,
                "details": details,
                "axis": tensor.quantized_axis,
            }
        if tensor.data is not None:
            octets = np.ascontiguousarray(tensor.data).reshape(-1).view(np.uint8)
            digest = hashlib.sha256(octets.data).digest()
            fields["buffer"] = self._buffer_of.setdefault(digest, len(self._buffers))
            if fields["buffer"] == len(self._buffers):
                self._buffers.append({"data": octets})
        return fields

    def _options(self, op: Op) -> Fields:
        if isinstance(op.opaque_options, tuple):
            member, table = op.opaque_options
            return {"options_type": member, "options": table.write(self._builder)}
        if op.is_custom:
            contents = flexbuffers.Dumps(op.options) if op.options else op.opaque_options
            return {"custom_options": np.frombuffer(contents, np.uint8) if contents else None}
        if not op.options:
            return {}
        member, layout = schema.OPTIONS[op.kind]
        return {"options_type": member, "options": write_table(self._builder, layout, op.options)}


def _code(kind: str, is_custom: bool, version: int) -> Fields:
    number = schema.BUILTIN_OPS.index("CUSTOM" if is_custom else kind)
    return {
        "short_builtin": min(number, _LARGEST_SHORT_CODE),
        "custom": kind if is_custom else None,
        "version": version,
        "builtin": number,
    }
