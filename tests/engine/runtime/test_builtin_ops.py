"""Each builtin op, from file to result, against LiteRT's reference kernels."""

import numpy as np
import pytest

from .oracles import run_litert
from .tflite_files import ModelWriter, options

IMAGE = (1, 9, 11, 6)
PHOTO = (1, 27, 19, 3)
SAME, VALID = 0, 1
# Height and width differ throughout, so that swapping two fields shows.
STRIDED = {"strideH": 2, "strideW": 3}
DILATED = {"strideH": 1, "strideW": 1, "dilationHFactor": 2, "dilationWFactor": 3}
POOL = {**STRIDED, "filterHeight": 3, "filterWidth": 4}


def weights(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def relu(code):
    return {"fusedActivationFunction": code}


# An operand is a shape for an input of the model, or an array for a constant.
FLOAT_CASES = [
    ("CONV_2D", [IMAGE, weights(5, 3, 2, 6), weights(5)], options("Conv2D", **STRIDED, **relu(1))),
    ("CONV_2D", [IMAGE, weights(5, 3, 2, 6), weights(5)], options("Conv2D", **DILATED, padding=1)),
    ("CONV_2D", [IMAGE, weights(9, 2, 2, 2), weights(9)], options("Conv2D", **DILATED)),
    ("CONV_2D", [IMAGE, (1, 1, 1, 6), weights(1)], options("Conv2D", **STRIDED)),
    ("CONV_2D", [PHOTO, weights(20, 7, 5, 3), weights(20)], options("Conv2D", **STRIDED)),
    (
        "CONV_2D",
        [PHOTO, weights(9, 11, 3, 3), weights(9)],
        options("Conv2D", strideH=4, strideW=1, padding=VALID, **relu(1)),
    ),
    (
        "DEPTHWISE_CONV_2D",
        [IMAGE, weights(1, 3, 2, 6), weights(6)],
        options("DepthwiseConv2D", **DILATED, **relu(3), depthMultiplier=1),
    ),
    (
        "DEPTHWISE_CONV_2D",
        [IMAGE, weights(1, 2, 3, 12), weights(12)],
        options("DepthwiseConv2D", **STRIDED, padding=VALID, depthMultiplier=2),
    ),
    ("FULLY_CONNECTED", [IMAGE, weights(7, 594), weights(7)], options("FullyConnected", **relu(2))),
    ("FULLY_CONNECTED", [IMAGE, weights(7, 6)], options("FullyConnected", keepNumDims=True)),
    ("MAX_POOL_2D", [IMAGE], options("Pool2D", **POOL, **relu(2))),
    ("MAX_POOL_2D", [IMAGE], options("Pool2D", **POOL, padding=VALID)),
    ("AVERAGE_POOL_2D", [IMAGE], options("Pool2D", **POOL, padding=SAME)),
    ("MEAN", [IMAGE, np.int32([1, 2])], options("Reducer")),
    ("MEAN", [IMAGE, np.int32([-1, 1, 1])], options("Reducer", keepDims=True)),
    ("ADD", [IMAGE, IMAGE], options("Add", **relu(1))),
    ("SUB", [weights(6), IMAGE], options("Sub", **relu(2))),
    ("MUL", [(1, 9, 1, 6), (1, 1, 11, 1)], options("Mul", **relu(3))),
    ("ADD", [IMAGE, weights()], options("Add")),
    ("DIV", [IMAGE, weights(6)], options("Div", **relu(3))),
    ("MAXIMUM", [IMAGE, weights(11, 1)], None),
    ("MINIMUM", [weights(), IMAGE], None),
    ("REDUCE_MAX", [IMAGE, np.int32([1, 2])], options("Reducer")),
    ("REDUCE_MAX", [IMAGE, np.int32([1, -1])], options("Reducer", keepDims=True)),
    ("ROUND", [IMAGE], None),
    ("SIGN", [IMAGE], None),
    ("PRELU", [IMAGE, weights(1, 1, 6)], None),
    ("LEAKY_RELU", [IMAGE], options("LeakyRelu", alpha=0.3)),
    *[
        (name, [IMAGE], None)
        for name in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "ABS", "LOGISTIC", "TANH")
    ],
    *[
        (name, [IMAGE], None)
        for name in (
            "CEIL",
            "COS",
            "ELU",
            "EXP",
            "FLOOR",
            "HARD_SWISH",
            "LOG",
            "NEG",
            "RSQRT",
            "SIN",
            "SQRT",
            "SQUARE",
            "LOG_SOFTMAX",
        )
    ],
    ("GELU", [IMAGE], options("Gelu")),
    ("GELU", [IMAGE], options("Gelu", approximate=True)),
    ("SQUARED_DIFFERENCE", [IMAGE, weights(6)], None),
    *[("POW", [IMAGE, np.float32(exponent)], None) for exponent in (2, 3, -1, 0.75)],
    ("POW", [abs(weights(6)), IMAGE], None),
    ("FLOOR_DIV", [IMAGE, weights(6)], None),
    ("FLOOR_MOD", [IMAGE, weights(6)], None),
    (
        "TRANSPOSE_CONV",
        [np.int32([1, 18, 31, 5]), weights(5, 4, 3, 6), IMAGE, weights(5)],
        options("TransposeConv", **STRIDED, **relu(1)),
    ),
    (
        "TRANSPOSE_CONV",
        [np.int32([1, 19, 33, 5]), weights(5, 3, 2, 6), IMAGE],
        options("TransposeConv", **STRIDED, padding=VALID),
    ),
    ("BATCH_MATMUL", [IMAGE, (1, 9, 6, 35)], options("BatchMatMul")),
    ("BATCH_MATMUL", [IMAGE, (1, 1, 4, 11)], options("BatchMatMul", adjX=True, adjY=True)),
    ("BATCH_MATMUL", [IMAGE, weights(6, 5)], options("BatchMatMul")),
    ("BATCH_MATMUL", [IMAGE, weights(5, 6)], options("BatchMatMul", adjY=True)),
    ("BATCH_MATMUL", [weights(4, 11), IMAGE], options("BatchMatMul")),
    ("SOFTMAX", [IMAGE], options("Softmax", beta=0.7)),
    ("CONCATENATION", [IMAGE, (1, 9, 2, 6), IMAGE], options("Concatenation", axis=-2)),
    ("SPLIT", [np.int32(3), IMAGE], options("Split", numSplits=3)),
    ("PAD", [IMAGE, np.int32([[0, 0], [1, 2], [3, 0], [0, 1]])], None),
    ("PADV2", [IMAGE, np.int64([[0, 0], [1, 2], [3, 0], [0, 1]]), np.float32(1)], None),
    ("RESHAPE", [IMAGE, np.int32([1, -1, 3])], None),
    ("RESHAPE", [IMAGE], options("Reshape", newShape=[1, 99, 6])),
    ("TRANSPOSE", [IMAGE, np.int32([0, 3, 1, 2])], None),
    ("SLICE", [IMAGE, *np.int32([[0, 2, 0, 1], [1, 3, -1, 4]])], None),
    (
        "STRIDED_SLICE",
        [IMAGE, *np.int32([[0, 5, -8, 2], [1, 7, 99, 0], [1, 1, 3, 1]])],
        options("StridedSlice", beginMask=2, endMask=8),
    ),
    (
        "STRIDED_SLICE",
        [IMAGE, *np.int32([[0, -2, 9, 0], [1, -1, 2, 0], [1, 1, -2, -1]])],
        options("StridedSlice", beginMask=8, endMask=8, shrinkAxisMask=2),
    ),
]


def one_op_model(name, operands, settings):
    writer = ModelWriter()
    inputs = [writer.input(o) if isinstance(o, tuple) else writer.constant(o) for o in operands]
    outputs = [writer.output() for _ in range(getattr(settings, "numSplits", 1))]
    return writer.op(name, inputs, outputs, settings).bytes()


@pytest.mark.parametrize(("name", "operands", "settings"), FLOAT_CASES)
def test_float_op(on_every_path, name, operands, settings):
    model = one_op_model(name, operands, settings)
    rng = np.random.default_rng(0)
    x = [rng.normal(0, 3, o).astype(np.float32) for o in operands if isinstance(o, tuple)]
    expected = np.squeeze(run_litert(model, x), () if name == "SPLIT" else 0)
    for interpreter in on_every_path(model):
        # Float32 sums of several hundred products, whose partial sums reach about 100.
        np.testing.assert_allclose(interpreter.predict(x), expected, 1e-5, 1e-4, strict=True)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize(
    "name", ["ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "FLOOR_MOD", "FLOOR_DIV", "DIV"]
)
def test_integer_arithmetic(on_every_path, name, dtype):
    x = np.arange(-20, 20).reshape(1, 10, 4)
    divisors = np.array([-7, -1, 3, 5])

    def model(dtype):
        writer = ModelWriter()
        inputs = [writer.input(x.shape, dtype), writer.constant(dtype(divisors))]
        return writer.op(name, inputs, [writer.output(None, dtype)]).bytes()

    (expected,) = run_litert(model(np.int32), [np.int32(x)])  # It cannot divide int64.
    for interpreter in on_every_path(model(dtype)):
        np.testing.assert_array_equal(interpreter.predict(dtype(x)), dtype(expected), strict=True)


def test_dividing_an_integer_by_zero_is_an_error(lce):
    writer = ModelWriter()
    inputs = [writer.constant(np.int32([5])), writer.input((1, 1), np.int32)]
    interpreter = lce.Interpreter(writer.op("DIV", inputs, [writer.output(None, np.int32)]).bytes())
    with pytest.raises((RuntimeError, ValueError), match="divides an integer by zero"):
        interpreter.predict(np.int32([[0]]))


def test_round_takes_ties_to_even(on_every_path):
    writer = ModelWriter()
    model = writer.op("ROUND", [writer.input((1, 5))], [writer.output()]).bytes()
    for interpreter in on_every_path(model):
        result = interpreter.predict(np.float32([[-1.5, -0.5, 0.5, 1.5, 2.5]]))
        assert result.tolist() == [[-2, 0, 0, 2, 2]]


# LiteRT rescales int8 in fixed point, so there it may be a step from the exact answer.
@pytest.mark.parametrize(
    ("name", "source", "result", "constants", "settings", "allowed"),
    [
        ("QUANTIZE", None, (0.05, -3), [], None, 0),
        ("QUANTIZE", (0.1, 5), (0.07, -20), [], None, 1),
        ("DEQUANTIZE", (0.125, 5), None, [], None, 0),
        ("MEAN", (0.1, 5), (0.02, -20), [np.int32([1, 2])], options("Reducer"), 1),
        ("PAD", (0.1, 5), (0.1, 5), [np.int32([[0, 0], [1, 1], [0, 2], [0, 0]])], None, 0),
    ],
)
def test_int8_op(on_every_path, name, source, result, constants, settings, allowed):
    rng = np.random.default_rng(0)
    x = rng.integers(-128, 128, IMAGE, np.int8) if source else weights(*IMAGE) * 4
    writer = ModelWriter()
    inputs = [writer.input(IMAGE, x.dtype, source), *map(writer.constant, constants)]
    output = writer.output(None, np.int8 if result else np.float32, result)
    model = writer.op(name, inputs, [output], settings).bytes()
    (expected,) = run_litert(model, [x])
    for interpreter in on_every_path(model):
        np.testing.assert_allclose(interpreter.predict(x), expected, 0, allowed, strict=True)


def convolution_with_quantized_weights():
    writer = ModelWriter()
    stored = np.random.default_rng(0).integers(-127, 128, (3, 1, 1, 6), np.int8)
    filters = writer.tensor(stored.shape)
    writer.op("DEQUANTIZE", [writer.constant(stored, ([0.5, 0.25, 2], [0, 0, 0]))], [filters])
    inputs = [writer.input(IMAGE), filters, writer.constant(weights(3).round())]
    return writer.op("CONV_2D", inputs, [writer.output()], options("Conv2D", **STRIDED)).bytes()


def test_convolution_with_weights_quantized_by_channel(on_every_path):
    model = convolution_with_quantized_weights()
    x = weights(*IMAGE).round()  # So that the sums are exact in any order.
    for interpreter in on_every_path(model):
        np.testing.assert_array_equal(interpreter.predict(x), run_litert(model, [x])[0])


@pytest.mark.parametrize("outlier", [np.nan, np.inf, -3e38, 1e9, -9999])
@pytest.mark.parametrize(("taps", "stride"), [(7, 2), (8, 3), (11, 4)])
def test_a_pixel_reaches_only_the_windows_that_hold_it(on_every_path, outlier, taps, stride):
    """Winograd's method mixes all the pixels of a tile."""
    shape, filters, biases = (4, 45, 117, 3), weights(19, taps, taps, 3) / 32, weights(19)
    writer = ModelWriter()
    operands = [writer.input(shape), writer.constant(filters), writer.constant(biases)]
    settings = options("Conv2D", strideH=stride, strideW=stride)
    writer.op("CONV_2D", operands, [writer.output(None)], settings)
    x = weights(*shape)
    x[0, 0, 0, 0] = x[0, -1, -1, 2] = x[1, 20:, 60:, 1] = outlier
    for i in range(6):
        x[2, 7 * i + 1, 19 * i + 3, i % 3] = x[3, 7 * i + 4, 115 - 19 * i, 0] = outlier
    *fast, reference = on_every_path(writer.bytes(), num_threads=2)
    expected = reference.predict(x)
    with np.errstate(invalid="ignore"):
        is_clean = reference.predict(np.where(np.abs(x) < 100, x, 0)) == expected
    assert 0.5 < is_clean.mean() < 1
    for interpreter in fast:
        actual = interpreter.predict(x)
        np.testing.assert_allclose(actual[is_clean], expected[is_clean], rtol=0, atol=2e-5)
        if not np.isfinite(outlier):
            np.testing.assert_array_equal(actual[~is_clean], expected[~is_clean])
