"""Reads and writes FlatBuffers tables as dicts, by a description of their fields.

Code generated from TFLite's schema comes only inside TensorFlow or LiteRT, and the interpreter and
`lce inspect` need neither.
"""

import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

import flatbuffers
import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table


class Field(NamedTuple):
    """A field of a table.

    `kind` is a scalar's NumPy type, "text", a layout, a list of a type or layout, a `Union`, or
    "union" for one whose table the caller reads and writes.
    """

    name: str
    kind: Any
    default: Any = 0


Layout = dict[int, Field]
"""A table's fields by number."""


class Union(NamedTuple):
    """A table whose layout is chosen by the field before, NAME_type. Any other is read as None."""

    members: dict[int, Layout]


_SCALARS = {
    "bool": number_types.BoolFlags,
    "int8": number_types.Int8Flags,
    "uint8": number_types.Uint8Flags,
    "int32": number_types.Int32Flags,
    "uint32": number_types.Uint32Flags,
    "uint64": number_types.Uint64Flags,
    "float32": number_types.Float32Flags,
}
# What TFLite asks of constants, and enough for any scalar.
_ALIGNMENT = 16


@dataclass(frozen=True)
class RawTable:
    """A table of unknown scalars, which can be copied as it is."""

    contents: bytes
    start: int

    @classmethod
    def at(cls, file: bytes, position: int) -> "RawTable":
        vtable = position - struct.unpack_from("<i", file, position)[0]
        vtable_size, table_size = struct.unpack_from("<HH", file, vtable)
        start = vtable_size + (position - vtable_size) % 8  # Fields keep their alignment.
        head = file[vtable : vtable + vtable_size].ljust(start, b"\0") + struct.pack("<i", start)
        return cls(head + file[position + 4 : position + table_size], start)

    def write(self, builder: flatbuffers.Builder) -> int:
        return _write_array(builder, np.frombuffer(self.contents, np.uint8)) - 4 - self.start


def read_table(file: bytes, position: int, layout: Layout) -> dict[str, Any]:
    """An absent scalar has its default, and any other absent field is None."""
    table = Table(file, position)
    values: dict[str, Any] = {}
    for number, (name, kind, default) in layout.items():
        offset = table.Offset(4 + 2 * number)
        if isinstance(kind, Union):
            kind = kind.members.get(values[f"{name}_type"])
        if kind is None:
            values[name] = None
        elif isinstance(kind, str) and kind in _SCALARS:
            values[name] = table.Get(_SCALARS[kind], position + offset) if offset else default
        else:
            values[name] = _read_reference(file, table, offset, kind) if offset else None
    return values


def _read_reference(file: bytes, table: Table, offset: int, kind: Any) -> Any:
    target = table.Indirect(table.Pos + offset)
    if kind == "union":
        return target
    if kind == "text":
        return table.String(table.Pos + offset).decode(errors="replace")
    if isinstance(kind, dict):
        return read_table(file, target, kind)
    start, count = table.Vector(offset), table.VectorLen(offset)
    if isinstance(kind[0], dict):
        return [read_table(file, table.Indirect(start + 4 * i), kind[0]) for i in range(count)]
    return np.frombuffer(file, kind[0], count, start)


def write_table(builder: flatbuffers.Builder, layout: Layout, values: dict[str, Any]) -> int:
    """Leaves out the fields that are missing or None. A union's value is a table's offset."""
    present = {n: f for n, f in layout.items() if values.get(f.name) is not None}
    references = {
        number: _write_reference(
            builder,
            kind.members[values[f"{name}_type"]] if isinstance(kind, Union) else kind,
            values[name],
        )
        for number, (name, kind, _) in present.items()
        if not (isinstance(kind, str) and kind in _SCALARS)
    }
    builder.StartObject(max(layout) + 1)
    for number, (name, kind, default) in present.items():
        if number in references:
            builder.PrependUOffsetTRelativeSlot(number, references[number], 0)
        else:
            builder.PrependSlot(_SCALARS[kind], number, values[name], default)
    return int(builder.EndObject())


def _write_reference(builder: flatbuffers.Builder, kind: Any, value: Any) -> int:
    if kind == "union":
        return int(value)
    if kind == "text":
        return int(builder.CreateString(value))
    if isinstance(kind, dict):
        return write_table(builder, kind, value)
    if not isinstance(kind[0], dict):
        return _write_array(builder, np.asarray(value, kind[0]))
    offsets = [write_table(builder, kind[0], item) for item in value]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())


def _write_array(builder: flatbuffers.Builder, array: Any) -> int:
    if array.dtype == np.uint8:
        builder.Prep(_ALIGNMENT, array.nbytes)
    return int(builder.CreateNumpyVector(array))
