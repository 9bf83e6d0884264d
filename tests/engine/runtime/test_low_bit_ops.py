"""LceQuantizeLevels and LceLowBitConv2d, from file to result, against NumPy."""

import numpy as np
import pytest

from . import oracles
from .tflite_files import ModelWriter, options

# As docs/low-bit.md has them.
PLANE_WEIGHTS = {2: [1], 3: [1, 1], 4: [1, 2], 7: [1, 2, 3], 16: [1, 2, 4, 8]}
KINDS = ["plain", "grouped", "depthwise", "transposed"]
PLAIN = {
    "version": 1,
    "padding": 1,
    "pad_values": 0,
    "transposed": 0,
    "channels_in": 40,
    "groups": 1,
    "input_levels": 3,
    "filter_levels": 4,
    **dict.fromkeys(("stride_height", "stride_width"), 1),
    **dict.fromkeys(("filter_height", "filter_width"), 3),
    **dict.fromkeys(("dilation_height_factor", "dilation_width_factor"), 1),
    **dict.fromkeys(("output_padding_height", "output_padding_width"), 0),
}


def convolve(x, weights, settings, fill):
    patches = oracles.windows(x, weights.shape[1:3], settings, fill)
    groups = settings["groups"]
    parts = zip(np.split(patches, groups, axis=3), np.split(weights, groups), strict=True)
    return np.concatenate([np.tensordot(p, w, ([3, 4, 5], [3, 1, 2])) for p, w in parts], axis=-1)


def convolve_transposed(x, weights, settings, fill):
    """Each pixel adds a copy of the filter to the output."""
    strides = [settings[f"stride_{axis}"] for axis in ("height", "width")]
    extras = [settings[f"output_padding_{axis}"] for axis in ("height", "width")]
    taps, is_same = np.array(weights.shape[1:3]), settings["padding"] == 0
    whole = (np.array(x.shape[1:3]) - 1) * strides + taps
    sizes = whole + extras - is_same * (taps - 1)
    top, left = np.maximum(whole - sizes, 0) // 2
    y = np.zeros((1, *(whole + strides), len(weights)))
    for row, column in np.ndindex(x.shape[1:3]):
        box = y[0, row * strides[0] :, column * strides[1] :][: taps[0], : taps[1]]
        box += np.einsum("c,ohwc->hwo", x[0, row, column] - fill, weights)
    return y[:, top:, left:][:, : sizes[0], : sizes[1]] + fill * weights.sum(axis=(1, 2, 3))


def random_layer(seed, kind):
    """Returns a model, its input and the right output. Values are exact in float32."""
    rng = np.random.default_rng(seed)
    groups, depth, channels = {"grouped": (3, 20, 69), "depthwise": (70, 1, 70)}.get(
        kind, (1, 37, 9)
    )
    levels, filter_levels = rng.choice(list(PLANE_WEIGHTS), 2).tolist()
    settings = PLAIN | {"channels_in": groups * depth, "groups": groups}
    settings |= {"input_levels": levels, "filter_levels": filter_levels}
    settings |= {key: int(rng.integers(2)) for key in ("padding", "pad_values")}
    settings["transposed"] = int(kind == "transposed")
    for axis in ("height", "width"):
        settings[f"filter_{axis}"], settings[f"stride_{axis}"] = rng.integers(1, 4, 2).tolist()
        settings[f"output_padding_{axis}"] = int(rng.integers(settings[f"stride_{axis}"]))
        settings[f"dilation_{axis}_factor"] = 1 if kind == "transposed" else int(rng.integers(1, 3))

    def eighths(*shape):
        return (rng.integers(-16, 17, shape) / 8).astype(np.float32)

    x, thresholds, above = eighths(1, 5, 6, groups * depth), eighths(levels - 1), seed % 2
    passed = (np.greater if above else np.less)(x[..., np.newaxis], thresholds).sum(axis=-1)
    taps = settings["filter_height"], settings["filter_width"]
    factors = PLANE_WEIGHTS[filter_levels]
    negative = rng.random((channels, len(factors), taps[0] * taps[1] * depth)) < 0.5
    weights = np.einsum("opk,p->ok", 1 - 2 * negative, factors).reshape(channels, *taps, depth)
    multiplier, bias = eighths(2, channels)
    offsets = rng.integers(-99, 99, channels).astype(np.int32)
    dot = (convolve_transposed if kind == "transposed" else convolve)(
        levels - 1 - 2 * passed, weights, settings, settings["pad_values"] * (levels - 1)
    )

    writer = ModelWriter()
    inputs, packed = [writer.input(x.shape), writer.constant(thresholds)], writer.tensor(None, "i4")
    writer.op("LceQuantizeLevels", inputs, [packed], {"version": 1, "above": above})
    constants = map(writer.constant, (oracles.pack(negative), multiplier, bias, offsets))
    writer.op("LceLowBitConv2d", [packed, *constants], [writer.output()], settings)
    return writer, x, (dot + offsets) * multiplier + bias


def sum_of_terms():
    """Ternary activations and weights in upstream's ops."""
    writer = ModelWriter()
    x, total = writer.input((1, 4, 4, 40)), None
    ones, zeros = (writer.constant(np.full(3, value, np.float32)) for value in (1, 0))
    filters = [writer.constant(np.full((3, 3, 3, 2), word, np.int32)) for word in (3, 5)]
    settings = PLAIN | {"padding": 0, "fused_activation_function": 0}

    def apply(name, inputs, settings=None, dtype=np.float32):
        output = writer.tensor(None, dtype)
        writer.op(name, inputs, [output], settings)
        return output

    for threshold in (-0.5, 0.5):
        margin = apply("SUB", [writer.constant(np.array(threshold, np.float32)), x])
        plane = apply("LceQuantize", [margin], dtype=np.int32)
        for words in filters:
            term = apply("LceBconv2d", [plane, words, ones, zeros, -1], settings)
            total = term if total is None else apply("ADD", [total, term])
    return writer.op("ADD", [apply("MUL", [total, ones]), zeros], [writer.output()])


def product_of_signs():
    writer, operands = ModelWriter(), []
    for shape in ((2, 5, 40), (1, 3, 40)):
        packed = writer.tensor(None, np.int32)
        operands.append(writer.tensor(shape))
        writer.op("LceQuantize", [writer.input(shape)], [packed])
        writer.op("LceDequantize", [packed], operands[-1:])
    return writer.op("BATCH_MATMUL", operands, [writer.output()], options("BatchMatMul", adjY=True))


def fuzz_seeds():
    layers = (random_layer(seed, kind)[0] for kind in KINDS for seed in range(3))
    return [writer.bytes() for writer in (*layers, sum_of_terms(), product_of_signs())]


@pytest.mark.parametrize("kind", KINDS)
def test_layers(on_every_path, kind):
    for seed in range(25):
        writer, x, expected = random_layer(seed, kind)
        for interpreter in on_every_path(writer.bytes()):
            np.testing.assert_array_equal(interpreter.predict(x), expected, f"seed {seed}")


def test_the_layout_of_planes(on_every_path):
    writer = ModelWriter()
    inputs = [writer.input((1, 33)), writer.constant(np.float32([0, 1, 2, 3]))]
    output = writer.output(dtype=np.int32)
    writer.op("LceQuantizeLevels", inputs, [output], {"version": 1, "above": 1})
    x = np.float32([[0, 1, 2, 3, 4, *[0] * 27, 4]])
    for interpreter in on_every_path(writer.bytes()):  # The planes' weights are 1, 2 and 1.
        assert interpreter.predict(x).tolist() == [[0b11010, 1, 0b11100, 1, 0b10000, 1]]


def convolution(offset=0, **changes):
    writer = ModelWriter()
    inputs = [
        writer.input((1, 5, 5, 4), np.int32),
        writer.constant(np.zeros((4, 2, 12), np.int32)),
        *[writer.constant(np.ones(4, np.float32))] * 2,
        writer.constant(np.full(4, offset, np.int32)),
    ]
    return writer.op("LceLowBitConv2d", inputs, [writer.output()], PLAIN | changes)


def quantizer(*thresholds):
    writer = ModelWriter()
    inputs = [writer.input((1, 5)), writer.constant(np.float32(thresholds))]
    output = writer.output(dtype=np.int32)
    return writer.op("LceQuantizeLevels", inputs, [output], {"version": 1, "above": 0})


REFUSALS = {
    "of version 2, and this engine reads version 1; upgrade": convolution(version=2),
    "2 to 16 levels, not 17": convolution(filter_levels=17),
    "2 to 16 levels, not 1": convolution(input_levels=1),
    "40 channels of 5 levels do not fill the input's 4 words": convolution(input_levels=5),
    "3 groups do not divide 40 inputs and 4 outputs": convolution(groups=3),
    "0 groups do not divide": convolution(groups=0),
    "but its options say": convolution(filter_width=2),
    "the filter's size must be positive": convolution(filter_height=0),
    "dot products that could pass": convolution(filter_height=2**30),
    "offsets beyond": convolution(offset=2**30),
    "transposed is 2, not 0 or 1": convolution(transposed=2),
    "less than the stride of 1": convolution(transposed=1, output_padding_width=1),
    "cannot have dilation": convolution(transposed=1, dilation_width_factor=2),
    "is not a number": quantizer(0, np.nan),
    "2 to 16 levels, not 21": quantizer(*range(20)),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(lce, without_litert, message):
    assert lce.Interpreter(convolution().bytes()).output_shapes == [(1, 3, 3, 4)]
    with pytest.raises((ValueError, RuntimeError), match=message):
        lce.Interpreter(REFUSALS[message].bytes())


def test_the_fuzzer_starts_from_models_that_load(lce, without_litert):
    for model in fuzz_seeds():
        assert len(lce.Interpreter(model).output_shapes) == 1
