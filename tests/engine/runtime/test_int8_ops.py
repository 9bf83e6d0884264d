"""Arithmetic on int8, from file to result, within one step of LiteRT's reference kernels."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from .oracles import run_litert
from .test_builtin_ops import DILATED, IMAGE, PHOTO, POOL, STRIDED, VALID, relu, weights
from .tflite_files import DTYPES, ModelWriter, options

SOURCE = (0.05, 7)
OTHER = (0.03, -100)
RESULT = (0.08, -20)
POSITIVE = (0.05, -128)
PROBABILITY = (1 / 256, -128)


def noise(shape):
    return np.random.default_rng(shape).integers(-128, 128, shape, np.int8)


def model_of(name, sources, result, settings=None, shape=IMAGE):
    """The first operand is an image, and a second is broadcast over it."""
    writer = ModelWriter()
    shapes = [shape, (1, 1, 11, 1)][: len(sources)]
    inputs = [writer.input(size, np.int8, q) for size, q in zip(shapes, sources, strict=True)]
    return writer.op(name, inputs, [writer.output(None, np.int8, result)], settings)


def layer(name, shape, filter_shape, settings, *, per_channel=True, quantized=True, size=None):
    """Without `quantized`, only the weights are: TFLite calls that dynamic-range quantization."""
    axis = 3 if name == "DEPTHWISE_CONV_2D" else 0
    channels = filter_shape[axis]
    filters = np.maximum(noise(filter_shape), -127)
    # So that results spread over the output's range, and few reach its ends.
    scale = 0.012 / np.sqrt(filters.size / channels)
    scales = scale * np.linspace(0.5, 1.5, channels) if per_channel else np.array([scale])
    writer = ModelWriter()
    dtype = np.int8 if quantized else np.float32
    inputs = [
        writer.input(shape, dtype, SOURCE if quantized else None),
        writer.constant(filters, (scales, np.zeros(len(scales), int))),
    ]
    writer.graph.tensors[-1].quantization.quantizedDimension = axis
    if quantized:
        biases = np.int32(weights(channels) / (SOURCE[0] * scales))
        inputs.append(writer.constant(biases, (SOURCE[0] * scales, np.zeros(len(scales), int))))
    else:
        inputs.append(writer.constant(weights(channels)))
    if size:
        inputs[:2] = writer.constant(np.int32(size)), inputs[1], inputs[0]
    output = writer.output(size, dtype, RESULT if quantized else None)
    return writer.op(name, inputs, [output], settings)


def product(a, b, zero_point, *, constant=False, **transposes):
    writer = ModelWriter()
    inputs = [writer.input(a, np.int8, SOURCE)]
    encoding = (0.004, zero_point)
    inputs.append(
        writer.constant(noise(b), encoding) if constant else writer.input(b, np.int8, encoding)
    )
    output = writer.output(None, np.int8, RESULT)
    return writer.op("BATCH_MATMUL", inputs, [output], options("BatchMatMul", **transposes))


def depthwise(multiplier=1, **fields):
    return options("DepthwiseConv2D", depthMultiplier=multiplier, **fields)


LAYERS = [
    ("CONV_2D", IMAGE, (37, 3, 2, 6), options("Conv2D", **STRIDED, **relu(1))),
    ("CONV_2D", IMAGE, (5, 3, 2, 6), options("Conv2D", **DILATED)),
    ("CONV_2D", IMAGE, (20, 1, 1, 6), options("Conv2D", strideH=1, strideW=1, **relu(3))),
    ("CONV_2D", IMAGE, (9, 2, 2, 2), options("Conv2D", **STRIDED, padding=VALID)),
    ("CONV_2D", PHOTO, (20, 7, 5, 3), options("Conv2D", **STRIDED)),
    ("DEPTHWISE_CONV_2D", IMAGE, (1, 5, 3, 6), depthwise(**STRIDED, **relu(3))),
    ("DEPTHWISE_CONV_2D", IMAGE, (1, 3, 2, 6), depthwise(**DILATED)),
    ("DEPTHWISE_CONV_2D", IMAGE, (1, 2, 3, 12), depthwise(2, **STRIDED, padding=VALID)),
    ("FULLY_CONNECTED", IMAGE, (35, 594), options("FullyConnected", **relu(1))),
    ("FULLY_CONNECTED", IMAGE, (7, 6), options("FullyConnected", keepNumDims=True)),
]

INT8_MODELS = [
    *[layer(*case) for case in LAYERS],
    layer(*LAYERS[0], per_channel=False),
    layer(*LAYERS[-1], per_channel=False),
    layer(
        "TRANSPOSE_CONV",
        IMAGE,
        (5, 3, 4, 6),
        options("TransposeConv", **STRIDED),
        size=(1, 18, 33, 5),
    ),
    layer(
        "TRANSPOSE_CONV",
        IMAGE,
        (5, 3, 2, 6),
        options("TransposeConv", **STRIDED, padding=VALID, **relu(1)),
        size=(1, 19, 33, 5),
    ),
    product((1, 3, 5, 9), (1, 3, 9, 40), 11),
    product((1, 3, 9, 5), (1, 1, 7, 9), -5, adjX=True, adjY=True),
    product((1, 5, 9), (9, 40), 0, constant=True),
    product((1, 5, 9), (40, 9), 3, constant=True, adjY=True),
    model_of("ADD", [SOURCE, OTHER], RESULT, options("Add", **relu(1))),
    model_of("SUB", [SOURCE, OTHER], RESULT, options("Sub")),
    model_of("MUL", [SOURCE, OTHER], RESULT, options("Mul", **relu(3))),
    model_of("SQUARED_DIFFERENCE", [SOURCE, OTHER], (0.4, -128)),
    model_of("PRELU", [SOURCE, (0.005, 3)], RESULT),
    model_of("MAXIMUM", [SOURCE, SOURCE], SOURCE),
    model_of("MINIMUM", [SOURCE, SOURCE], SOURCE),
    model_of("MAX_POOL_2D", [SOURCE], SOURCE, options("Pool2D", **POOL, **relu(3))),
    model_of("AVERAGE_POOL_2D", [SOURCE], SOURCE, options("Pool2D", **POOL, **relu(2))),
    *[
        model_of(name, [SOURCE], RESULT)
        for name in (
            "RELU",
            "RELU6",
            "RELU_N1_TO_1",
            "ABS",
            "HARD_SWISH",
            "ELU",
            "EXP",
        )
    ],
    model_of("RELU_0_TO_1", [SOURCE], PROBABILITY),
    model_of("GELU", [SOURCE], RESULT, options("Gelu")),
    model_of("LEAKY_RELU", [SOURCE], RESULT, options("LeakyRelu", alpha=0.3)),
    model_of("LOGISTIC", [SOURCE], PROBABILITY),
    model_of("TANH", [SOURCE], (1 / 128, 0)),
    model_of("RSQRT", [POSITIVE], (0.01, -128)),
    model_of("SOFTMAX", [SOURCE], PROBABILITY, options("Softmax", beta=0.7)),
    model_of("LOG_SOFTMAX", [SOURCE], (1 / 16, 127)),
]


def name_of(writer):
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    return names[writer.model.operatorCodes[0].builtinCode]


@pytest.mark.parametrize("writer", INT8_MODELS, ids=name_of)
def test_int8_op(on_every_path, writer):
    x = [noise(tuple(writer.graph.tensors[i].shape)) for i in writer.graph.inputs]
    (expected,) = run_litert(writer.bytes(), x)
    assert len(np.unique(expected)) > 15
    for interpreter in on_every_path(writer.bytes()):
        actual = interpreter.predict(x)
        assert actual.dtype == np.int8
        np.testing.assert_allclose(np.int32(actual), np.int32(expected), 0, 1, strict=True)


def with_float_weights(writer):
    """The same layer, with its weights dequantized in the file."""
    (filters,) = (t for t in writer.graph.tensors if t.quantization)
    scales = np.float32(filters.quantization.scale)
    if filters.quantization.quantizedDimension == 0:
        scales = scales.reshape(-1, *[1] * (len(filters.shape) - 1))
    buffer = writer.model.buffers[filters.buffer]
    buffer.data = (buffer.data.view(np.int8).reshape(filters.shape) * scales).ravel().view(np.uint8)
    filters.type, filters.quantization = 0, None
    return writer


@pytest.mark.parametrize("case", LAYERS, ids=lambda case: case[0])
def test_dynamic_range_weights(on_every_path, case):
    """LiteRT also rounds the inputs of such a layer, so the float layer is the better oracle."""
    x = [weights(*case[1])]
    (expected,) = run_litert(with_float_weights(layer(*case, quantized=False)).bytes(), x)
    model = layer(*case, quantized=False).bytes()
    for interpreter in on_every_path(model):
        np.testing.assert_allclose(interpreter.predict(x), expected, 1e-5, 1e-5, strict=True)


def conversion(name, source, result):
    writer = ModelWriter()
    return writer.op(name, [writer.input((1, 256), *source)], [writer.output(None, *result)])


UNSIGNED = (np.uint8, (0.02, 131))
CONVERSIONS = [
    conversion("QUANTIZE", (np.float32,), UNSIGNED),
    conversion("QUANTIZE", UNSIGNED, (np.int8, (0.02, 3))),
    conversion("QUANTIZE", (np.int8, (0.04, -9)), UNSIGNED),
    conversion("DEQUANTIZE", UNSIGNED, (np.float32,)),
]


@pytest.mark.parametrize("writer", CONVERSIONS, ids=name_of)
def test_uint8_conversion(on_every_path, writer):
    dtype = DTYPES[writer.graph.tensors[0].type]
    x = [weights(1, 256) * 2 if dtype == np.float32 else np.arange(256)[None].astype(dtype)]
    (expected,) = run_litert(writer.bytes(), x)
    for interpreter in on_every_path(writer.bytes()):
        np.testing.assert_allclose(interpreter.predict(x), expected, 1e-7, strict=True)


def sum_with_float16(values):
    writer = ModelWriter()
    widened = writer.tensor(values.shape)
    writer.op("DEQUANTIZE", [writer.constant(values)], [widened])
    return writer.op("ADD", [writer.input((1, 1)), widened], [writer.output()], options("Add"))


def test_every_float16_is_read_exactly(on_every_path):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)[None]
    for interpreter in on_every_path(sum_with_float16(values).bytes()):
        result = interpreter.predict(np.zeros((1, 1), np.float32))
        np.testing.assert_array_equal(result, np.float32(values), strict=True)


def test_weights_with_a_zero_point_are_refused(lce, without_litert):
    writer = layer(*LAYERS[0], per_channel=False)
    writer.graph.tensors[1].quantization.zeroPoint = [3]
    with pytest.raises(RuntimeError, match="must have the zero point 0; quantize them symmetric"):
        lce.Interpreter(writer.bytes())
