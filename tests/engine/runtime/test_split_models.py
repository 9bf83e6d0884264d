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


def recurrence(writer, x, steps):
    """cell = relu(cell + step) for each step, as a fused op. Returns the cell after each."""
    cell, y = writer.tensor((1, 3)), writer.tensor((1, steps, 3))
    writer.graph.tensors[cell].isVariable = True
    same, zeros = writer.constant(np.eye(3, dtype=np.float32)), np.zeros(3, np.float32)
    settings = options("SequenceRNN", fusedActivationFunction=1)
    operands = [x, same, same, writer.constant(zeros), cell]
    writer.op("UNIDIRECTIONAL_SEQUENCE_RNN", operands, [y], settings)
    return y


def running_sum(description="MLIR Converted.", is_in_a_branch=False):
    writer = ModelWriter()
    writer.model.description = description
    if is_in_a_branch:
        operands = [writer.constant(np.array([True])), writer.input((1, 2, 3))]
        settings = options("If", thenSubgraphIndex=1, elseSubgraphIndex=1)
        writer.op("IF", operands, [writer.output((1, 2, 3))], settings)
        writer.graph = type(writer.graph)(tensors=[], inputs=[], outputs=[], operators=[])
        writer.model.subgraphs.append(writer.graph)
    writer.graph.outputs = [recurrence(writer, writer.input((1, 2, 3)), 2)]
    return writer.bytes()


FRAMES = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
STREAMED = FRAMES.reshape(8, 3).cumsum(axis=0).reshape(FRAMES.shape)


def test_a_fused_ops_state_lasts_as_long_as_the_caller_says(lce):
    model = running_sum()
    with pytest.raises(RuntimeError, match=r"has state, in 't1'.*stateful=True.*stateful=False"):
        lce.Interpreter(model)
    with pytest.raises(ValueError, match="stateful is 'no'"):
        lce.Interpreter(model, stateful="no")
    afresh = lce.Interpreter(model, stateful=False)
    np.testing.assert_array_equal(afresh.predict(FRAMES), FRAMES.cumsum(axis=1))

    streaming = pickle.loads(pickle.dumps(lce.Interpreter(model, stateful=True)))
    name = streaming.tensor_names[-1]
    for run in 2 * [streaming.predict, lambda x: streaming.predict_tensors(x, name)[name]]:
        np.testing.assert_array_equal(run(FRAMES[:1]), STREAMED[:1])
        np.testing.assert_array_equal(run(FRAMES[1:]), STREAMED[1:])
        streaming.reset_state()


def test_state_inside_a_branch_never_lasts(lce):
    model = running_sum(is_in_a_branch=True)
    np.testing.assert_array_equal(lce.Interpreter(model).predict(FRAMES), FRAMES.cumsum(axis=1))
    with pytest.raises(RuntimeError, match="inside a loop or a branch"):
        lce.Interpreter(model, stateful=True)


def test_only_our_converters_files_start_afresh_unasked(lce):
    from larq_compute_engine._graph import read, write

    ours = running_sum("lce-engine")  # As every version has described its files.
    for model in (ours, write(read(ours))):
        np.testing.assert_array_equal(lce.Interpreter(model).predict(FRAMES), FRAMES.cumsum(axis=1))
    np.testing.assert_array_equal(lce.Interpreter(ours, stateful=True).predict(FRAMES), STREAMED)
    with pytest.raises(RuntimeError, match="stateful=True"):
        lce.Interpreter(write(read(running_sum())))


def test_state_outlasts_a_change_of_shape(lce):
    writer = ModelWriter()
    found, real = writer.tensor((-1, 3), np.int64), writer.tensor((-1, 3))
    steps = writer.tensor((1, -1, 3))
    writer.op("WHERE", [writer.input((1, 1, 4), bool)], [found]).op("CAST", [found], [real])
    signs = signs_of(writer, real, (-1, 3))
    writer.op("EXPAND_DIMS", [signs, writer.constant(np.int32(0))], [steps])
    writer.graph.outputs = [recurrence(writer, steps, -1)]
    interpreter = lce.Interpreter(writer.bytes(), stateful=True)
    for x, counts in [([1, 1, 0, 0], [1, 2]), ([1, 1, 1, 0], [3, 4, 5])]:
        assert interpreter.predict(np.array([[x]], bool))[0, :, 0].tolist() == counts


def test_variables_go_back_to_their_first_values(lce):
    x = 2 * normal(3, 3)
    interpreter = lce.Interpreter(accumulator(1))
    first = interpreter.predict(x)
    interpreter.predict(np.full((1, 3), 5.0))
    interpreter.reset_state()
    np.testing.assert_array_equal(interpreter.predict(x), first)
    np.testing.assert_array_equal(lce.Interpreter(accumulator(2), stateful=False).predict(x), x - 1)
