"""Shapes that are given at load, and shapes that a model computes."""

import numpy as np
import pytest

from . import oracles
from .test_refusals import BCONV
from .tflite_files import MODELS, ModelWriter, options

RANDOM = np.random.default_rng(0)

pytestmark = pytest.mark.usefixtures("without_litert")


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def flattening():
    """[N, H, W, 3] becomes [N, H * W, 3], by a shape that the model computes."""
    writer = ModelWriter()
    x = writer.input((-1, -1, -1, 3))
    shape, batch, target = (writer.tensor((size,), np.int32) for size in (4, 1, 3))
    bounds = [writer.constant(np.int32([bound])) for bound in (0, 1, 1)]
    writer.op("SHAPE", [x], [shape], options("Shape", outType=2))
    writer.op("STRIDED_SLICE", [shape, *bounds], [batch], options("StridedSlice"))
    rest = writer.constant(np.int32([-1, 3]))
    writer.op("CONCATENATION", [batch, rest], [target], options("Concatenation"))
    return writer.op("RESHAPE", [x, target], [writer.output((-1, -1, 3))])


def binary_block(shape, **changes):
    """Gives the signs of its input, and a 3x3 binary convolution of them."""
    writer = ModelWriter()
    x, packed = writer.input(shape), writer.tensor((*shape[:3], 2), np.int32)
    filters = oracles.quantize(np.random.default_rng(1).normal(size=(4, 3, 3, 40)))
    ones = writer.constant(np.ones(4, np.float32))
    writer.op("LceQuantize", [x], [packed]).op("LceDequantize", [packed], [writer.output(shape)])
    operands = [packed, writer.constant(filters), ones, ones, -1]
    return writer.op("LceBconv2d", operands, [writer.output()], BCONV | changes), filters


@pytest.mark.parametrize("shape", [(1, 1, 1, 3), (1, 5, 7, 3), (4, 2, 9, 3)])
def test_a_model_computes_its_own_shapes(on_every_path, shape):
    x = normal(*shape)
    for interpreter in on_every_path(flattening().bytes(), input_shapes=[shape]):
        assert interpreter.input_shapes == [shape]
        np.testing.assert_array_equal(interpreter.predict(x), x.reshape(len(x), -1, 3))
        assert interpreter.predict_tensors(x, "t1")["t1"].tolist() == list(shape)


def ops_on_shapes(dtype):
    writer = ModelWriter()
    x, shape = writer.input((1, 5, 1)), writer.output((3,), dtype)
    writer.op("SHAPE", [x], [shape], options("Shape", outType=2 if dtype is np.int32 else 4))
    writer.op("RANK", [x], [writer.output((), np.int32)])
    other = writer.constant(dtype([2, 7, 1, 4]))
    return writer.op("BROADCAST_ARGS", [shape, other], [writer.output((4,), dtype)])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_ops_on_shapes_match_litert(lce, dtype):
    writer = ops_on_shapes(dtype)
    inputs = [normal(1, 5, 1)]
    results = lce.Interpreter(writer.bytes()).predict(inputs)
    for actual, expected in zip(results, oracles.run_litert(writer.bytes(), inputs), strict=True):
        np.testing.assert_array_equal(actual, np.atleast_1d(expected), strict=True)
    with pytest.raises(RuntimeError, match=r"\[1, 5, 3\] and \[2, 7, 1, 4\] do not broadcast"):
        lce.Interpreter(writer.bytes(), input_shapes=[(1, 5, 3)])


def segment_product():
    writer = ModelWriter()
    operands = [writer.input((5,), np.int32), writer.input((5,), np.int32)]
    operands.append(writer.constant(np.int32(4)))
    return writer.op("UNSORTED_SEGMENT_PROD", operands, [writer.output(None, np.int32)]).bytes()


def test_sizes_are_multiplied_by_segment(lce):
    inputs = [np.int32([2, 3, 5, 7, 11]), np.int32([3, 0, -1, 3, 1])]
    interpreter = lce.Interpreter(segment_product())
    assert interpreter.predict(inputs).tolist() == [3, 11, 1, 14]
    assert oracles.run_litert(segment_product(), inputs)[0].tolist() == [3, 11, 1, 14]
    with pytest.raises(RuntimeError, match="holds the index 4"):
        interpreter.predict([inputs[0], inputs[1] + 1])


@pytest.mark.parametrize("declared", [(-1, -1, -1, 40), (1, 4, 4, 40)])
def test_binary_ops_follow_their_input(on_every_path, declared):
    writer, filters = binary_block(declared)
    x = normal(2, 6, 9, 40)
    expected = oracles.convolve(oracles.quantize(x), filters, 1, 1, None, BCONV)
    for interpreter in on_every_path(writer.bytes(), input_shapes=[x.shape]):
        signs, sums = interpreter.predict(x)
        np.testing.assert_array_equal(signs, np.sign(x))
        np.testing.assert_array_equal(sums, expected)


def test_an_open_model_without_shapes_says_how_to_give_them(lce):
    with pytest.raises(RuntimeError, match=r"window spans 3.*\[-1, -1, -1, 40\].*input_shapes"):
        lce.Interpreter(binary_block((-1, -1, -1, 40))[0].bytes())
    with pytest.raises(RuntimeError, match="load the model with input_shapes"):
        lce.Interpreter(flattening().bytes()).predict(normal(1, 2, 2, 3))


def test_a_converted_model_takes_a_larger_batch(lce):
    x = np.load(MODELS / "residual.npz")["x"]
    batched = lce.Interpreter(MODELS / "residual.tflite", input_shapes=[x.shape])
    assert batched.output_shapes == [(8, 10)]
    expected = lce.Interpreter(MODELS / "residual.tflite").predict(x)
    np.testing.assert_array_equal(batched.predict(x), expected)


def one_op(name, constants, settings=None, dtype=np.float32):
    writer = ModelWriter()
    operands = [writer.input((1, 4, 2, 3)), *map(writer.constant, constants)]
    return writer.op(name, operands, [writer.output(None, dtype)], settings).bytes()


WINDOW = {"filterHeight": 4, "filterWidth": 2, "strideH": 4, "strideW": 2, "padding": 1}
BUILT_IN = {
    "RESHAPE": ([np.int32([-1, 24])],),
    "SLICE": (np.int32([[0, 0, 0, 1], [-1, 4, 2, 2]]),),
    "FULLY_CONNECTED": ([normal(5, 24)], options("FullyConnected")),
    "AVERAGE_POOL_2D": ([], options("Pool2D", **WINDOW)),
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_fixed_axis_may_change_unless_an_op_has_its_size_built_in(lce, name):
    model, x = one_op(name, *BUILT_IN[name]), normal(3, 4, 2, 3)
    resized = lce.Interpreter(model, input_shapes=[x.shape])
    np.testing.assert_array_equal(resized.predict(x), lce.Interpreter(model).predict(x))
    with pytest.raises(RuntimeError, match=rf"{name} that writes .* made for \[1, 4, 2, 3\]"):
        lce.Interpreter(model, input_shapes=[(1, 8, 2, 3)])


def test_a_stride_must_leave_the_same_padding(lce):
    """SAME may stand for a PAD that only agreed with it at the file's size."""
    settings = options("Conv2D", strideH=2, strideW=1)
    constants = [normal(4, 3, 3, 3), normal(4)]
    binary = binary_block((1, 4, 2, 40), padding=0, stride_height=2)[0].bytes()
    for model, channels in ((one_op("CONV_2D", constants, settings), 3), (binary, 40)):
        resized = lce.Interpreter(model, input_shapes=[(1, 10, 5, channels)])
        assert resized.output_shapes[-1] == (1, 5, 5, 4)
        with pytest.raises(RuntimeError, match=r"(CONV_2D|LceBconv2d) that .* made for \[1, 4, 2"):
            lce.Interpreter(model, input_shapes=[(1, 9, 2, channels)])


def test_packed_channels_never_change(lce):
    """40 and 50 channels both take two words, so no shape would show the difference."""
    with pytest.raises(RuntimeError, match=r"LceQuantize .* made for \[1, 4, 4, 40\]"):
        lce.Interpreter(binary_block((1, 4, 4, 40))[0].bytes(), input_shapes=[(1, 4, 4, 50)])
    with pytest.raises(RuntimeError, match="open number of channels"):
        lce.Interpreter(binary_block((1, 4, 4, -1))[0].bytes(), input_shapes=[(1, 4, 4, 20)])


def test_shapes_by_name_or_for_some_inputs(lce):
    writer = ModelWriter()
    writer.op("ADD", [writer.input((1, -1)), writer.input((1, -1))], [writer.output()])
    model = writer.sign({"b": 1, "a": 0}, {"sum": 2}).bytes()
    for shapes in ({"b": (1, 5)}, {"t1": [1, 5]}, [None, np.array([1, 5])]):
        assert lce.Interpreter(model, input_shapes=shapes).input_shapes == [(1, 1), (1, 5)]
    with pytest.raises(RuntimeError, match="'b' got two shapes"):
        lce.Interpreter(model, input_shapes={"b": (1, 5), "t1": (1, 5)})


@pytest.mark.parametrize(
    ("shapes", "error", "message"),
    [
        ((1, 4, 4, 3), ValueError, "give a list with a shape"),
        ([(1, None, 4, 3)], ValueError, "positive sizes"),
        ([(1, -1, 4, 3)], ValueError, "positive sizes"),
        ([(1, 2**32 + 4, 4, 3)], ValueError, "positive sizes"),
        ([(1, 4.0, 4, 3)], ValueError, "positive sizes"),
        ([(4, 4, 3)], RuntimeError, r"has shape \[-1, -1, -1, 3\], and cannot take \[4, 4, 3\]"),
        ([()], RuntimeError, r"cannot take \[\]"),
        ([(1,) * 9], RuntimeError, "has 9 axes"),
        ([(1, 4, 4, 3)] * 2, RuntimeError, "has 1 inputs, but got 2 shapes"),
        ({"image": (1, 4, 4, 3)}, RuntimeError, r"no input named 'image'; choose from \[t0\]"),
        ([(1, 4, 4, 4)], RuntimeError, "cannot become .* convert the model at the new size"),
        ([(2**30, 2**30, 4, 3)], RuntimeError, "over the limit"),
    ],
)
def test_bad_shapes(lce, shapes, error, message):
    with pytest.raises(error, match=message):
        lce.Interpreter(flattening().bytes(), input_shapes=shapes)
