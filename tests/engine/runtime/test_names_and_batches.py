"""Inputs and outputs by name, and models whose batch size is not 1."""

import numpy as np
import pytest

from .tflite_files import ModelWriter, options

A, B = np.random.default_rng(0).normal(size=(2, 70, 3)).astype(np.float32)


def difference(batch=1):
    """Gives t0 - t1 twice, as one tensor, and t0 as it is."""
    writer = ModelWriter()
    writer.op("SUB", [writer.input((batch, 3)), writer.input((batch, 3))], [writer.output()])
    writer.graph.outputs += [0, 2]
    return writer


def signed(batch=1):
    return difference(batch).sign({"droite": 1, "à gauche": 0}, {"same": 0, "x": 2, "y": 2})


def test_names_come_from_the_signature_in_the_files_order(lce):
    interpreter = lce.Interpreter(signed().bytes())
    assert interpreter.input_names == ["à gauche", "droite"]
    assert interpreter.output_names == ["x", "same", "y"]
    named = {"droite": B, "à gauche": A}
    for x in (named, ({"droite": b, "à gauche": a} for a, b in zip(A, B, strict=True))):
        np.testing.assert_array_equal(interpreter.predict(x), [A - B, A, A - B])
    np.testing.assert_array_equal(interpreter.predict_tensors(named)["t2"], A - B)
    for wrong in ({"droite": B}, {**named, "extra": A}):
        with pytest.raises(ValueError, match=r"inputs are \['à gauche', 'droite'\], but got"):
            interpreter.predict(wrong)


def test_a_tensors_own_name_serves_without_one(lce):
    assert lce.Interpreter(difference().bytes()).input_names == ["t0", "t1"]
    writer = difference().sign({"b": 1, "beyond": 99}, {})
    assert lce.Interpreter(writer.bytes()).input_names == ["t0", "b"]
    writer.model.signatureDefs[0].subgraphIndex = 1
    assert lce.Interpreter(writer.bytes()).input_names == ["t0", "t1"]
    writer.graph.tensors[1].name = "t0"
    with pytest.raises(ValueError, match="share names"):
        lce.Interpreter(writer.bytes()).predict({"t0": A})
    with pytest.raises(RuntimeError, match="several inputs are named 't0'"):
        lce.Interpreter(writer.bytes(), input_shapes={"t0": (1, 3)})


@pytest.mark.parametrize("count", [0, 1, 4, 7, 70])
def test_any_number_of_samples_for_a_fixed_batch(lce, monkeypatch, count):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    interpreter = lce.Interpreter(difference(4).bytes(), num_threads=2)
    a, b = A[:count], B[:count]

    def reusing_one_buffer():
        buffer = np.empty((2, 3))
        for buffer[...] in zip(a, b, strict=True):
            yield tuple(buffer)

    for x in ([a, b], reusing_one_buffer()):
        np.testing.assert_array_equal(interpreter.predict(x), [a - b, a, a - b], strict=True)
    assert bool(interpreter._replicas) == (count == 70)


def test_a_batch_is_never_filled_up_if_that_would_change_the_result(lce):
    writer = ModelWriter()
    x, mean = writer.input((4, 3)), writer.tensor(None)
    writer.op("MEAN", [x, writer.constant(np.int32([0]))], [mean], options("Reducer"))
    interpreter = lce.Interpreter(writer.op("MUL", [x, mean], [writer.output()]).bytes())
    np.testing.assert_allclose(interpreter.predict(A[:4]), A[:4] * A[:4].mean(axis=0), rtol=1e-5)
    assert not interpreter.predict(np.zeros((1, 3))).any()
    with pytest.raises(RuntimeError, match=r"mixes the samples .* multiple of its batch size, 4"):
        interpreter.predict(A[:6])


def test_inputs_with_no_batch_axis_in_common_are_passed_whole(lce):
    writer = ModelWriter()
    writer.op("MUL", [writer.input((5, 3)), writer.input(())], [writer.output()])
    interpreter = lce.Interpreter(writer.bytes())
    np.testing.assert_array_equal(interpreter.predict([A[:5], np.float32(2)]), 2 * A[:5])
    with pytest.raises(RuntimeError, match=r"exactly their shapes, \[\(5, 3\), \(\)\]"):
        interpreter.predict([A, B])
