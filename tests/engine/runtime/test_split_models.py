"""What has to cross between the engine and LiteRT: weights, shapes, state and memory."""

import pickle

import numpy as np
import pytest

from . import oracles
from .test_input_shapes import flattening, normal
from .tflite_files import ModelWriter, options

RESOURCE = 13


def signs_of(writer, x, shape):
    packed, signs = writer.tensor((*shape[:-1], 1), np.int32), writer.tensor(shape)
    writer.op("LceQuantize", [x], [packed]).op("LceDequantize", [packed], [signs])
    return signs


def test_weights_that_are_computed_serve_both_engines(lce):
    writer = ModelWriter()
    x, weights = writer.input((1, 20)), normal(20, 20).astype(np.float16)
    wide, bent, row = writer.tensor((20, 20)), writer.tensor((20, 20)), writer.tensor((1, 20))
    first, second, angle = (writer.tensor((1, 20)) for _ in range(3))
    writer.op("DEQUANTIZE", [writer.constant(weights)], [wide]).op("ATAN2", [wide, wide], [bent])
    writer.op("DEQUANTIZE", [writer.constant(weights[:1])], [row])
    writer.op("FULLY_CONNECTED", [x, wide, -1], [first], options("FullyConnected"))
    writer.op("ATAN2", [first, row], [angle])
    writer.op("FULLY_CONNECTED", [angle, bent, -1], [second], options("FullyConnected"))
    writer.graph.outputs += [second, row]
    x, w = normal(3, 20), weights.astype(np.float32)
    result, constant = lce.Interpreter(writer.bytes()).predict(x)
    np.testing.assert_allclose(result, np.arctan2(x @ w.T, w[0]) @ np.arctan2(w, w).T, atol=1e-4)
    np.testing.assert_array_equal(constant, [w[0]] * 3)


def open_model():
    """Computes a shape before an op of LiteRT's, and uses it after."""
    writer = flattening()
    bent = writer.tensor((-1, -1, -1, 3))
    writer.op("ATAN2", [0, 0], [bent])
    *before, reshape, angle = writer.graph.operators
    reshape.inputs[0] = bent
    writer.graph.operators = [*before, angle, reshape]
    writer.graph.outputs = [signs_of(writer, reshape.outputs[0], (-1, -1, 3))]
    return writer.sign({"image": 0}, {"signs": writer.graph.outputs[0]}).bytes()


def test_open_axes_names_and_pickling(lce):
    x = normal(5, 4, 6, 3)
    interpreter = lce.Interpreter(open_model(), input_shapes={"image": (2, 4, 6, 3)})
    for each in (interpreter, pickle.loads(pickle.dumps(interpreter))):
        assert (each.output_names, each.output_shapes) == (["signs"], [(2, 24, 3)])
        expected = np.sign(np.arctan2(x, x)).reshape(5, 24, 3)
        np.testing.assert_array_equal(each.predict({"image": x}), expected)
    with pytest.raises(RuntimeError, match="only open axes can change"):
        lce.Interpreter(open_model(), input_shapes=[(1, 4, 6, 6)])


def test_an_op_is_not_blamed_for_a_shape_that_the_engine_computes(lce, without_litert):
    with pytest.raises(RuntimeError, match="To run ATAN2 on LiteRT instead"):
        lce.Interpreter(open_model())


@pytest.mark.parametrize("batch", [1, -1])
def test_a_binary_op_follows_a_shape_that_depends_on_the_data(lce, batch):
    writer = ModelWriter()
    found, real, moved = writer.tensor((-1, 2), np.int64), *(writer.tensor((-1, 2)) for _ in "ab")
    writer.op("WHERE", [writer.input((batch, 4), bool)], [found]).op("CAST", [found], [real])
    writer.op("SUB", [real, writer.constant(np.float32([1.5]))], [moved])
    writer.graph.outputs = [signs_of(writer, moved, (-1, 2))]
    result = lce.Interpreter(writer.bytes()).predict(np.array([[0, 1, 0, 1], [0, 0, 1, 0]], bool))
    assert result.tolist() == [[-1, -1], [-1, 1], [-1, 1]]


def handle(writer):
    index = writer.tensor(())
    writer.graph.tensors[index].type = RESOURCE
    writer.op("VAR_HANDLE", [], [index], options("VarHandle", container="", sharedName="total"))
    return index


def accumulator(batch):
    """total = sign(total) + x, from a total of -1: a binary op lies between reading and writing."""
    writer = ModelWriter()
    main, shape = writer.graph, (batch, 3)
    x, before, after = writer.input(shape), writer.tensor(shape), writer.output(shape)
    writer.op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    variable = handle(writer)
    writer.op("READ_VARIABLE", [variable], [before])
    writer.op("ADD", [signs_of(writer, before, shape), x], [after])
    writer.op("ASSIGN_VARIABLE", [variable, after], [])
    writer.graph = type(main)(tensors=[], inputs=[], outputs=[], operators=[])
    writer.model.subgraphs.append(writer.graph)
    writer.op("ASSIGN_VARIABLE", [handle(writer), writer.constant(-np.ones(shape, np.float32))], [])
    return writer.bytes()


def test_a_variable_lasts_from_one_sample_to_the_next(lce):
    x = 2 * normal(6, 3)
    expected, total = [], -1
    for sample in x:
        expected.append(total := np.sign(total, dtype=np.float32) + sample)
    interpreter = lce.Interpreter(accumulator(1))
    np.testing.assert_array_equal(interpreter.predict(x[:2]), expected[:2])
    np.testing.assert_array_equal(interpreter.predict(x[2:]), expected[2:])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(interpreter)).predict(x), expected)
    assert interpreter.predict_tensors(x[:1])["t1"].tolist() == [[-1, -1, -1]]
    with pytest.raises(RuntimeError, match="keeps state for each sample"):
        lce.Interpreter(accumulator(4)).predict(x)


def test_state_that_cannot_be_shared_is_refused_at_load(lce):
    writer = ModelWriter()
    x, cell, angle = writer.input((1, 3)), writer.tensor((1, 3)), writer.tensor((1, 3))
    writer.graph.tensors[cell].isVariable = True
    writer.op("ATAN2", [x, cell], [angle])
    writer.op("ATAN2", [signs_of(writer, angle, (1, 3)), cell], [writer.output((1, 3))])
    with pytest.raises(RuntimeError, match="the state 't1' would have to leave LiteRT"):
        lce.Interpreter(writer.bytes())


def chain(kinds, size=2**16):
    writer = ModelWriter()
    x = writer.input((1, size))
    for kind in kinds:
        writer.op(kind, [x, x], [x := writer.tensor((1, size))])
    writer.graph.outputs = [x]
    return writer.bytes()


@pytest.mark.parametrize("kinds", [["ATAN2"] * 3, ["ATAN2", "MUL"] * 5])
def test_all_parts_share_the_memory_limit(lce, kinds):
    model, x = chain(kinds), normal(1, 2**16)
    needed = lce.Interpreter(model)._model.memory_used
    assert needed > len(kinds) * x.nbytes
    result = lce.Interpreter(model, memory_limit=needed).predict(x)
    np.testing.assert_allclose(result, oracles.run_litert(model, [x])[0], atol=1e-5)
    for limit in (needed - 1, 1000):
        with pytest.raises(RuntimeError, match=r"over the limit .* raise memory_limit"):
            lce.Interpreter(model, memory_limit=limit)


def test_the_limit_holds_for_the_size_that_litert_computes(lce):
    writer = ModelWriter()
    writer.op("MATRIX_DIAG", [writer.input((1, 4096))], [writer.output((1, 1, 1))])
    with pytest.raises(RuntimeError, match="over the limit of 1000000;"):
        lce.Interpreter(writer.bytes(), memory_limit=10**6)
