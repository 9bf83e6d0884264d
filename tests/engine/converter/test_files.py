"""Reading and writing .tflite files, against TFLite's own generated schema."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as generated

from tests.engine.runtime.tflite_files import MODELS, ModelWriter, options


def numbered(enumeration):
    names = {code: name for name, code in vars(enumeration).items() if isinstance(code, int)}
    return [names[code] for code in sorted(names)]


def test_codes_are_tflites(graphs):
    ops, types = graphs.schema.BUILTIN_OPS, graphs.schema.TYPES
    assert ops == numbered(generated.BuiltinOperator)[: len(ops)]
    assert [name.upper() for name in types] == numbered(generated.TensorType)[: len(types)]


@pytest.mark.parametrize("name", ["residual", "packed_chain", "grouped_dilated", "int8"])
def test_upstreams_files_survive(lce, graphs, name):
    path, x = MODELS / f"{name}.tflite", np.load(MODELS / f"{name}.npz")["x"]
    graph = graphs.read(path.read_bytes())
    copy = graphs.write(graph)
    np.testing.assert_array_equal(
        lce.Interpreter(copy).predict(x), lce.Interpreter(path).predict(x)
    )
    assert graphs.read(copy).output_keys == graph.output_keys != []
    assert graphs.write(graphs.read(copy)) == copy


def options_after_copying(graphs, kind, settings):
    writer = ModelWriter()
    file = writer.op(kind, [writer.input((1,))], [writer.output()], settings).bytes()
    copy = generated.ModelT.InitFromPackedBuf(graphs.write(graphs.read(file)), 0)
    return copy.subgraphs[0].operators[0].builtinOptions


def test_every_table_of_scalar_options_survives(graphs):
    known = {member: kind for kind, (member, _) in graphs.schema.OPTIONS.items()}
    for member, name in list(enumerate(numbered(generated.BuiltinOptions)))[1:]:
        settings = getattr(generated, f"{name}T")()
        for number, (field, default) in enumerate(vars(settings).items()):
            if default is not None:
                setattr(settings, field, not default if isinstance(default, bool) else number + 2)
        copy = options_after_copying(graphs, known.get(member, "COS"), settings)
        assert vars(copy) == vars(settings), name


def test_options_with_lists_survive(graphs):
    copy = options_after_copying(graphs, "SQUEEZE", options("Squeeze", squeezeDims=[0, 2]))
    assert copy.squeezeDims.tolist() == [0, 2]


def test_equal_constants_are_stored_once_and_aligned(graphs, net):
    x, values = net.input(999), net.eighths(999)
    file = graphs.write(net.graph(net.op("MUL", net.op("ADD", x, values), values.copy())))
    assert file.count(values.tobytes()) == 1
    assert file.index(values.tobytes()) % 16 == 0


def test_damage_is_a_value_error(graphs):
    file = (MODELS / "int8.tflite").read_bytes()
    for length in range(8, len(file) - 64, 211):
        with pytest.raises(ValueError, match="truncated or damaged"):
            graphs.read(file[:length])
    with pytest.raises(ValueError, match="not a TFLite model"):
        graphs.read(b"hello")


@pytest.mark.parametrize("kind", ["uint8", "int64", "float16"])
def test_other_types_survive(graphs, kind):
    values = np.array([[0, 1, 200]], kind)
    x, y = (graphs.Tensor(name, (1, 3), kind) for name in "xy")
    op = graphs.Op("MAXIMUM", [x, graphs.Tensor("c", (1, 3), kind, values)], [y])
    file = graphs.write(graphs.Graph([x], [y], [op]))
    theirs = generated.ModelT.InitFromPackedBuf(file, 0)
    constant = theirs.subgraphs[0].tensors[1]
    assert constant.type == getattr(generated.TensorType, kind.upper())
    assert theirs.buffers[constant.buffer].data.tobytes() == values.tobytes()
    np.testing.assert_array_equal(graphs.read(file).ops[0].constant(1), values, strict=True)


def test_custom_options_that_follow_the_flatbuffer(graphs):
    file, start = (MODELS / "residual.tflite").read_bytes(), 2**20
    model, tail = generated.ModelT.InitFromPackedBuf(file, 0), b""
    for op in model.subgraphs[0].operators:
        if op.customOptions is not None and len(op.customOptions):
            op.largeCustomOptionsOffset = start + len(tail)
            op.largeCustomOptionsSize = len(op.customOptions)
            tail, op.customOptions = tail + bytes(op.customOptions), None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    moved = bytes(builder.Output()).ljust(start, b"\0") + tail
    expected = [op.options for op in graphs.read(file).ops if op.is_custom]
    assert tail and any(expected)
    for contents in (moved, graphs.write(graphs.read(moved))):
        assert [op.options for op in graphs.read(contents).ops if op.is_custom] == expected
    with pytest.raises(ValueError, match="truncated or damaged"):
        graphs.read(moved[:-1])
