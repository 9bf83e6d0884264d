"""From the bytes of a .tflite file to a graph. Constants stay views of those bytes."""

import struct
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from larq_compute_engine._graph import schema
from larq_compute_engine._graph.model import Array, Blocks, Graph, Op, Tensor
from larq_compute_engine._graph.tables import RawTable, read_table

Fields = dict[str, Any]

_DAMAGE = (AssertionError, LookupError, OverflowError, TypeError, ValueError, struct.error)


class _Unsupported(Exception):
    pass


def read(file: bytes) -> Graph:
    """Raises ValueError if the file is not a model that `write` could give back."""
    if file[4:8] != schema.IDENTIFIER:
        raise ValueError("this is not a TFLite model (no TFL3 identifier); pass a .tflite file")
    try:
        model = read_table(file, struct.unpack_from("<I", file)[0], schema.MODEL)
        buffers = [_buffer(file, fields) for fields in model["buffers"] or []]
        main, *others = (
            _graph(file, model, buffers, index) for index in range(len(model["subgraphs"]))
        )
    except _Unsupported as error:
        raise ValueError(f"the model has {error}, which is not supported") from None
    except _DAMAGE as error:
        raise ValueError("the model is truncated or damaged; fetch or convert it again") from error
    main.subgraphs = others
    main.resets_state = model["description"] == schema.DESCRIPTIONS[True]
    return main


def _items(vector: Array | None) -> tuple[Any, ...]:
    return () if vector is None else tuple(vector.tolist())


def _buffer(file: bytes, fields: Fields) -> Array | None:
    return _octets(file, fields["data"], fields["offset"], fields["size"])


def _octets(file: bytes, data: Array | None, offset: int, size: int) -> Array | None:
    if offset > 1:  # The data follows the FlatBuffer.
        data = np.frombuffer(file, np.uint8, size, offset)
    return data if data is not None and data.size else None


def _graph(file: bytes, model: Fields, buffers: list[Array | None], index: int) -> Graph:
    fields = model["subgraphs"][index]
    tensors = dict(enumerate(_tensor(tensor, buffers) for tensor in fields["tensors"] or []))
    for tensor, stored in zip(tensors.values(), fields["tensors"] or [], strict=True):
        if sizes := (stored["quantization"] or {}).get("details"):
            scales, zero_points = sizes.pop("scales"), sizes.pop("zero_points")
            zeros = None if zero_points == -1 else tensors[zero_points]
            tensor.blocks = Blocks(tensors[scales], zeros, sizes)
    inputs, outputs = _items(fields["inputs"]), _items(fields["outputs"])
    graph = Graph(
        [tensors[i] for i in inputs],
        [tensors[i] for i in outputs],
        [_op(file, op, model["codes"][op["code"]], tensors) for op in fields["operators"] or []],
    )
    if signature := next((s for s in model["signatures"] or [] if s["subgraph"] == index), None):
        graph.input_keys = _keys(signature["inputs"], inputs)
        graph.output_keys = _keys(signature["outputs"], outputs)
    return graph


def _keys(entries: list[Fields] | None, indices: tuple[int, ...]) -> list[str]:
    unused = list(entries or [])
    keys = []
    for index in indices:  # One tensor may be several outputs.
        if (entry := next((e for e in unused if e["tensor"] == index), None)) is None:
            return []
        unused.remove(entry)
        keys.append(entry["name"])
    return keys


def _tensor(fields: Fields, buffers: list[Array | None]) -> Tensor:
    tensor = Tensor(
        name=fields["name"] or "",
        shape=_items(fields["shape"]),
        type=schema.TYPES[fields["type"]],
        data=buffers[fields["buffer"]] if fields["buffer"] else None,
        signature=_items(fields["signature"]),
        has_rank=bool(fields["has_rank"]),
        is_variable=bool(fields["is_variable"]),
        sparsity=fields["sparsity"],
    )
    if quantization := fields["quantization"]:
        if quantization["details_type"] not in (0, schema.BLOCKWISE):
            raise _Unsupported(f"custom quantization in the tensor '{tensor.name}'")
        tensor.scales = _items(quantization["scales"])
        tensor.zero_points = _items(quantization["zero_points"])
        tensor.quantized_axis = quantization["axis"]
    if tensor.data is not None and tensor.type in schema.NUMPY_TYPES and not tensor.sparsity:
        tensor.data = tensor.data.view(tensor.type).reshape(tensor.shape)
    return tensor


def _op(file: bytes, fields: Fields, code: Fields, tensors: dict[int, Tensor]) -> Op:
    # Old files have only the one-byte field; new ones cap it at 127.
    number = max(code["short_builtin"], code["builtin"])
    if number >= len(schema.BUILTIN_OPS) or fields["stablehlo_options"] is not None:
        raise _Unsupported(f"builtin op {number}")
    is_custom = schema.BUILTIN_OPS[number] == "CUSTOM"
    op = Op(
        kind=code["custom"] or "" if is_custom else schema.BUILTIN_OPS[number],
        inputs=[None if i == -1 else tensors[i] for i in _items(fields["inputs"])],
        outputs=[tensors[i] for i in _items(fields["outputs"])],
        version=code["version"],
        is_custom=is_custom,
        intermediates=[tensors[i] for i in _items(fields["intermediates"])],
    )
    if is_custom:
        where = (fields[f"custom_options{suffix}"] for suffix in ("", "_offset", "_size"))
        contents = bytes(_items(_octets(file, *where)))
        if op.kind not in schema.LCE_OPS:
            op.opaque_options = contents
        elif contents:
            op.options = dict(flexbuffers.Loads(contents))
    elif fields["options"] is not None:
        expected, layout = schema.OPTIONS.get(op.kind, (None, {}))
        if fields["options_type"] == expected:
            op.options = read_table(file, fields["options"], layout)
        else:
            op.opaque_options = fields["options_type"], RawTable.at(file, fields["options"])
    return op
