"""Data that follows the FlatBuffer, as in a large model, at any alignment."""

import numpy as np
import pytest

from .test_input_shapes import binary_block, normal
from .tflite_files import ModelWriter

pytestmark = pytest.mark.usefixtures("without_litert")


def with_data_outside(writer, shift):
    tail, start = b"", 4096 + shift
    for buffer in writer.model.buffers[1:]:
        buffer.offset, buffer.size = start + len(tail), len(buffer.data)
        tail, buffer.data = tail + buffer.data.tobytes(), None
    for op in writer.graph.operators:
        if stored := bytes(op.customOptions or []):
            op.largeCustomOptionsOffset, op.largeCustomOptionsSize = start + len(tail), len(stored)
            tail, op.customOptions = tail + stored, None
    return writer.bytes().ljust(start, b"\0") + tail


@pytest.mark.parametrize("shift", [0, 1, 2, 4])
def test_weights_and_custom_options(lce, shift):
    writer, x = binary_block((1, 4, 4, 40))[0], normal(2, 4, 4, 40)
    expected = lce.Interpreter(writer.bytes()).predict(x)[1]
    model = with_data_outside(writer, shift)
    np.testing.assert_array_equal(lce.Interpreter(model).predict(x)[1], expected)
    with pytest.raises(RuntimeError, match=r"LceBconv2d.*truncated or damaged"):
        lce.Interpreter(model[:-1])


def wide_integers(shift):
    """Two tensors share the data. It is also a seed for the fuzzer, whose UBSan sees alignment."""
    writer = ModelWriter()
    sizes, again = writer.constant(np.int64([1, 2**40])), writer.tensor((2,), np.int64)
    writer.graph.tensors[again].buffer = writer.graph.tensors[sizes].buffer
    writer.op("BROADCAST_ARGS", [sizes, again], [writer.output(None, np.int64)])
    writer.op("ABS", [writer.input((1,))], [writer.output()])
    return with_data_outside(writer, shift)


@pytest.mark.parametrize("shift", [0, 1, 4])
def test_int64_constants(lce, shift):
    assert lce.Interpreter(wide_integers(shift)).predict(normal(1))[0].tolist() == [1, 2**40]
