"""The four LCE ops, from file to result, against NumPy."""

import numpy as np
import pytest

from . import oracles
from .tflite_files import ModelWriter, options


def window_settings(rng):
    return {
        "padding": int(rng.integers(2)),
        "stride_height": int(rng.integers(1, 4)),
        "stride_width": int(rng.integers(1, 4)),
    }


def random_convolution(seed, output, padding):
    """Returns a model, its input and the right output. Values are exact in float32."""
    rng = np.random.default_rng(seed)
    groups = int(rng.choice([1, 1, 2, 3]))
    depth = int(rng.choice([5, 32, 70] if groups == 1 else [32, 64]))
    channels = groups * int(rng.choice([3, 24, 35]))
    taps = rng.integers(1, 4, 2)
    settings = window_settings(rng) | {
        "channels_in": groups * depth,
        "dilation_height_factor": int(rng.integers(1, 3)),
        "dilation_width_factor": int(rng.integers(1, 3)),
        "padding": int(padding == "valid"),
        "pad_values": int(padding == "ones"),
        "fused_activation_function": int(rng.integers(5)),  # 4 is unknown, and runs as none.
    }
    size = rng.integers(5 if padding == "valid" else 1, 9, 2)
    x = oracles.pack(rng.random((1, *size, groups * depth)) < 0.5)
    filters = oracles.pack(rng.random((channels, *taps, depth)) < 0.5)
    multiplier, bias = (rng.integers(-16, 17, (2, channels)) / 8).astype(np.float32)
    threshold = None
    if output == "int32":
        multiplier = bias = None
        threshold = (taps.prod() * depth // 2 + rng.integers(-3, 4, channels)).astype(np.int32)
        threshold[:2] = np.iinfo(np.int32).min, np.iinfo(np.int32).max
    quantization = (0.5, -9) if output == "int8" else None
    operands = filters, multiplier, bias, threshold
    expected = oracles.convolve(x, *operands, settings, quantization)

    writer = ModelWriter()
    inputs = [writer.input(x.shape, np.int32)]
    inputs += [-1 if values is None else writer.constant(values) for values in operands]
    writer.op("LceBconv2d", inputs, [writer.output(expected.shape, output, quantization)], settings)
    return writer, x, expected


@pytest.mark.parametrize("padding", ["valid", "ones", "zeros"])
@pytest.mark.parametrize("output", ["float32", "int8", "int32"])
def test_convolution_in_every_mode(on_every_path, output, padding):
    for seed in range(25):
        writer, x, expected = random_convolution(seed, output, padding)
        for interpreter in on_every_path(writer.bytes()):
            np.testing.assert_array_equal(interpreter.predict(x), expected, f"seed {seed}")


def normalized_parts():
    """Returns a model that joins, normalizes and binarizes, its inputs and the right output."""
    rng = np.random.default_rng(0)
    parts = [rng.standard_normal((1, 3, 5, channels), np.float32) for channels in (64, 32)]
    scales, shifts = rng.standard_normal((2, 96), np.float32)
    writer = ModelWriter()
    joined, scaled, shifted = (writer.tensor(None) for _ in range(3))
    inputs = [writer.input(part.shape) for part in parts]
    writer.op("CONCATENATION", inputs, [joined], options("Concatenation", axis=3))
    writer.op("MUL", [joined, writer.constant(scales)], [scaled], options("Mul"))
    writer.op("ADD", [scaled, writer.constant(shifts)], [shifted], options("Add"))
    writer.op("LceQuantize", [shifted], [writer.output(dtype=np.int32)])
    return writer, parts, oracles.pack(np.concatenate(parts, 3) * scales + shifts < 0)


def test_signs_of_a_normalized_concatenation(on_every_path):
    writer, parts, expected = normalized_parts()
    for interpreter in on_every_path(writer.bytes()):
        np.testing.assert_array_equal(interpreter.predict(parts), expected)


def test_max_pool(on_every_path):
    rng = np.random.default_rng(0)
    for _ in range(20):
        height, width = rng.integers(1, 4, 2).tolist()
        settings = window_settings(rng) | {"filter_height": height, "filter_width": width}
        x = oracles.pack(rng.random((1, 6, 7, 40)) < 0.8)
        writer = ModelWriter()
        tensors = [writer.input(x.shape, np.int32)], [writer.output(dtype=np.int32)]
        for interpreter in on_every_path(writer.op("LceBMaxPool2d", *tensors, settings).bytes()):
            np.testing.assert_array_equal(interpreter.predict(x), oracles.max_pool(x, settings))


@pytest.mark.parametrize(
    ("values", "zero_point", "word"),
    [
        (np.float32([-1, 0, 2, -3]), None, 0b1001),
        (np.float32([-0.0, np.nan, -np.nan, -np.inf]), None, 0b1000),
        (np.array([True, False, False, True]), None, 0b0110),
        (np.int8([-128, 4, 5, 127]), 5, 0b0011),
        (np.int8([-128, 4, 5, 127]), -128, 0b0000),
        (np.int8([-128, 4, 5, 127]), 128, 0b1111),
    ],
)
def test_quantize(on_every_path, values, zero_point, word):
    writer = ModelWriter()
    source = writer.input((1, 4), values.dtype, zero_point and (1.0, zero_point))
    # The format has the last axis recomputed, whatever is declared.
    writer.op("LceQuantize", [source], [writer.output((1, 4), np.int32)])
    for interpreter in on_every_path(writer.bytes()):
        assert interpreter.predict(values[np.newaxis]).tolist() == [[word]]


@pytest.mark.parametrize(
    ("dtype", "quantization", "plus", "minus"),
    [
        (np.float32, None, 1.0, -1.0),
        (np.bool_, None, True, False),
        (np.int8, (0.4, 10), 13, 7),
        (np.int8, (0.01, 100), 127, 0),
        (np.int8, (1e-20, 0), 127, -128),
    ],
)
def test_dequantize(on_every_path, dtype, quantization, plus, minus):
    negative = np.random.default_rng(0).random((1, 3, 45)) < 0.5
    writer = ModelWriter()
    output = writer.output(negative.shape, dtype, quantization)
    writer.op("LceDequantize", [writer.input((1, 3, 2), np.int32)], [output])
    for interpreter in on_every_path(writer.bytes()):
        result = interpreter.predict(oracles.pack(negative))
        assert result.dtype == dtype
        np.testing.assert_array_equal(result, np.where(negative, minus, plus))
