"""Layers of more than two levels, and those that one LceBconv2d cannot express."""

import numpy as np
import pytest

from tests.engine.runtime.oracles import run_litert

OWN_OPS = {"LceQuantizeLevels", "LceLowBitConv2d"}
NEEDS_LCE = "upstream's ops cannot run it quickly; target='lce' can"
ONE = [(1, 1), (1, 1)]


def ternary(net, x, threshold=0.5):
    above, below = (net.op("SIGN", net.op(kind, x, threshold)) for kind in ("ADD", "SUB"))
    return net.op("SIGN", net.op("ADD", above, below))


def dorefa(net, x, bits=2):
    """Scaled by 1/4, where Larq's 1/3 would make the sums inexact."""
    clipped = net.op("RELU", net.op("MINIMUM", x, 1))
    return net.op("MUL", net.op("ROUND", net.op("MUL", clipped, 2**bits - 1)), 0.25)


INPUTS = {
    "sign": lambda net, x: net.sign(x),
    "heaviside": lambda net, x: net.op("SIGN", net.op("RELU", x)),
    "ternary": ternary,
    "plain sign": lambda net, x: net.op("SIGN", x),
    "2 bits": dorefa,
    "4 bits": lambda net, x: dorefa(net, x, 4),
}


def weights(net, levels, *shape):
    """With a scale for each output channel. One is zero, and one negative."""
    scales = np.resize(np.float32([0.5, 0, -2, 1, 0.25]), shape[0])
    integers = 2 * net.random.integers(levels, size=shape) - (levels - 1)
    return (integers.T * scales).T.astype(np.float32)


def depthwise(net, x, filters, **options):
    y = net.conv(x, filters, net.eighths(len(filters)), **options)
    op = y.producer
    op.kind, op.options["depth_multiplier"] = "DEPTHWISE_CONV_2D", len(filters) // x.shape[-1]
    op.input(1).data = filters.transpose(3, 1, 2, 0)
    op.input(1).shape = op.input(1).data.shape
    return y


def transposed(net, x, filters, stride, padding, extra, **options):
    spans = (1, 1) if padding == "same" else filters.shape[1:3]
    sizes = [(n - 1) * stride + k + extra for n, k in zip(x.shape[1:3], spans, strict=True)]
    shape = (1, *sizes, len(filters))
    options |= {"padding": int(padding == "valid"), "stride_height": stride, "stride_width": stride}
    y = net.op("TRANSPOSE_CONV", shape, filters, x, net.eighths(shape[3]), shape=shape, **options)
    size = y.producer.input(0)
    size.type, size.data = "int32", np.int32(shape)
    return y


def kinds(net):
    return {op.kind for op in net.result.ops}


@pytest.mark.parametrize("quantizer", INPUTS)
@pytest.mark.parametrize("levels", [2, 3, 4, 16])
@pytest.mark.parametrize("padding", ["valid", "same"])
def test_convolutions(net, quantizer, levels, padding):
    x = INPUTS[quantizer](net, net.input(7, 6, 37))
    y = net.conv(x, weights(net, levels, 5, 3, 2, 37), net.eighths(5), padding, stride=2)
    net.convert(net.batch_norm(y), target="lce")
    assert net.reasons == {}
    assert kinds(net).isdisjoint({"CONV_2D", "SIGN", "ROUND", "RELU", "MINIMUM"})
    thresholds = {"sign": 1, "heaviside": 1, "2 bits": 3, "4 bits": 15}.get(quantizer, 2)
    terms = thresholds * (levels - 1).bit_length()
    assert len(net.convolutions()) == (terms if terms <= 8 else 0)


def test_upstream_gets_only_its_own_ops(net):
    x = net.input(5, 5, 64)
    layers = [
        net.conv(dorefa(net, x, 4), 3, name="fine"),
        depthwise(net, net.sign(x), net.signs(64, 3, 3, 1), name="depthwise"),
        net.conv(net.sign(x), net.signs(32, 3, 3, 8), name="grouped"),
        net.conv(dorefa(net, x), net.signs(32, 3, 3, 32), name="in whole words"),
        transposed(net, net.sign(x), net.signs(3, 3, 3, 64), 2, "same", 1, name="transposed"),
    ]
    net.convert(*layers)
    assert kinds(net).isdisjoint(OWN_OPS)
    assert net.reasons == {y.name: NEEDS_LCE for y in layers}
    assert net.convert(*layers, target="lce").count("LowBitConv2d") == 5
    assert net.reasons == {}


@pytest.mark.parametrize("quantizer", ["sign", "ternary", "2 bits"])
@pytest.mark.parametrize("amounts", [ONE, [(2, 0), (0, 1)]])
@pytest.mark.parametrize("value", [0, 1, -1])
def test_explicit_padding(net, quantizer, amounts, value):
    padded = net.pad(INPUTS[quantizer](net, net.input(5, 6, 9)), amounts, value)
    assert "CONV_2D" not in net.convert(net.conv(padded, weights(net, 3, 5, 3, 3, 9)), target="lce")


def test_what_has_no_even_levels_stays_in_float(net):
    x, uneven = ternary(net, net.input(5, 5, 9)), weights(net, 4, 2, 3, 3, 9)
    uneven[0, 2, 2, 8] *= 1.001
    layers = [
        net.conv(x, uneven, name="weights"),
        net.conv(net.op("LEAKY_RELU", x, alpha=1 / 64), 2, name="input"),
        net.conv(net.op("ADD", x, 4), 2, padding="same", name="shifted"),
    ]
    net.convert(*layers, target="lce", quantized_layers=["weights"])
    assert net.reasons == {
        "weights": "its weights do not fit 16 evenly spaced levels",
        "input": "its input's values do not fit 16 evenly spaced levels",
        "shifted": "its padding is neither 'same' with 0, nor any amount of +1 or -1",
    }


def test_a_skip_connection_is_joined_as_bits(net):
    x = net.sign(net.input(3, 4, 32))
    up = transposed(net, x, net.signs(32, 3, 3, 32), 2, "same", 1)
    joined = net.op(
        "CONCATENATION", net.batch_norm(up), net.input(6, 8, 64), shape=(1, 6, 8, 96), axis=3
    )
    net.convert(net.conv(net.sign(joined), 3), target="lce")
    assert [op.output.type for op in net.result.ops if op.kind == "CONCATENATION"] == ["int32"]


def test_a_channel_need_not_reach_the_highest_level(net):
    filters = np.float32([[15, 1, -13], [13, 3, 1], [1, -1, 1], [9, 3, -3]])
    assert net.convert(net.dense(net.sign(net.input(3)), filters)).count("Bconv2d") == 4


@pytest.mark.parametrize("shape", [(70,), (5, 33)])
def test_dense_layers_share_a_quantizer(net, shape):
    x = dorefa(net, net.batch_norm(net.input(*shape)))
    layers = [net.dense(x, 7, net.eighths(7), activation="relu") for _ in range(2)]
    assert net.convert(*layers).split().count("Quantize") == 3
    assert len(net.convolutions()) == 6


def test_levels_that_are_moved_about_or_shifted(net):
    x = ternary(net, net.op("RELU", net.input(6, 6, 9)))
    assert "CONV_2D" not in net.convert(net.conv(net.pool(x), 5))
    assert "CONV_2D" not in net.convert(net.conv(net.op("SUB", 0.125, x), 5))
    assert net.convert(net.conv(x, 5)).startswith("SUB Quantize Bconv2d SUB Quantize Bconv2d ADD")


def test_what_lies_between_a_layer_and_a_binarizer_is_folded(net):
    y = net.conv(dorefa(net, net.input(6, 6, 9), 4), weights(net, 3, 5, 3, 3, 9), activation="relu")
    y = net.conv(net.sign(net.batch_norm(net.pool(y), positive=True)), 3, padding="same")
    assert net.convert(y, target="lce") == "QuantizeLevels LowBitConv2d Quantize BMaxPool2d Bconv2d"


@pytest.mark.parametrize(("channels", "depth"), [(64, 16), (24, 8), (96, 48)])
def test_a_few_groups_are_merged_for_upstream(net, channels, depth):
    y = net.conv(net.sign(net.input(4, 4, channels)), net.signs(24, 3, 3, depth), padding="same")
    assert net.convert(y) == "Quantize Bconv2d Bconv2d ADD MUL ADD"
    assert net.convert(y, target="lce") == "Quantize LowBitConv2d"


@pytest.mark.parametrize("quantizer", ["sign", "ternary", "2 bits"])
@pytest.mark.parametrize("multiplier", [1, 2])
def test_depthwise(net, quantizer, multiplier):
    x = INPUTS[quantizer](net, net.input(6, 7, 35))
    y = depthwise(net, x, weights(net, 3, 35 * multiplier, 3, 2, 1), padding="same", dilation=2)
    assert net.convert(net.batch_norm(y), target="lce").endswith("LowBitConv2d")


@pytest.mark.parametrize("quantizer", ["sign", "heaviside", "ternary", "2 bits"])
@pytest.mark.parametrize(
    ("taps", "stride", "padding", "extra"),
    [
        (3, 2, "same", 1),
        (3, 2, "same", 0),
        (4, 2, "valid", 0),
        (2, 3, "valid", 1),
        (3, 1, "same", 0),
    ],
)
def test_transposed(net, quantizer, taps, stride, padding, extra):
    x, filters = INPUTS[quantizer](net, net.input(3, 4, 35)), weights(net, 2, 5, taps, taps, 35)
    y = transposed(net, x, filters, stride, padding, extra)
    assert net.convert(net.batch_norm(y), target="lce").endswith("LowBitConv2d")


@pytest.mark.parametrize(("padding", "extra"), [("same", 1), ("valid", 0)])
@pytest.mark.parametrize("levels", [2, 3])
def test_upstream_runs_a_transposed_layer_whose_taps_do_not_overlap(net, padding, extra, levels):
    x, filters = net.sign(net.input(3, 4, 35)), weights(net, levels, 5, 2, 2, 35)
    net.convert(transposed(net, x, filters, 2, padding, extra, activation="relu"))
    assert len(net.convolutions()) == levels - 1
    assert kinds(net).isdisjoint({*OWN_OPS, "TRANSPOSE_CONV"})


@pytest.mark.parametrize("levels", [2, 3, 16])
def test_weights_on_a_real_input_are_stored_packed(net, graphs, levels):
    x = net.input(6, 6, 50)
    layers = [
        net.conv(x, weights(net, levels, 20, 3, 3, 50), name="conv"),
        net.dense(x, weights(net, levels, 99, 50), name="dense"),
        depthwise(net, x, weights(net, levels, 100, 5, 5, 1), name="depthwise"),
        transposed(net, x, weights(net, levels, 9, 3, 3, 50), 2, "same", 1, name="transposed"),
    ]
    net.convert(*layers, quantized_layers=[y.name for y in layers])
    constants = [x.data for x in net.result.tensors() if x.data is not None]
    packed = sum(c.nbytes for c in constants if c.dtype == np.int32 and c.ndim == 2)
    assert packed == pytest.approx(20500 * (levels - 1).bit_length() / 8, rel=0.01)
    assert max(c.size for c in constants if c.dtype == np.float32) == 100
    assert "Dequantize" not in net.convert(*layers, target="xcore")


@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("adj_y", [False, True])
@pytest.mark.parametrize(
    "quantizers", [("sign", "sign"), ("heaviside", "sign"), ("heaviside",) * 2]
)
def test_products_of_signs(net, adj_x, adj_y, quantizers):
    shapes = (2, *((40, 5) if adj_x else (5, 40))), (1, *((7, 40) if adj_y else (40, 7)))
    a, b = (INPUTS[q](net, net.input(*shape)) for q, shape in zip(quantizers, shapes, strict=True))
    y = net.op("BATCH_MATMUL", a, b, shape=(1, 2, 5, 7), adj_x=adj_x, adj_y=adj_y)
    net.convert(y, quantized_layers=[y.name])
    assert net.reasons == {}
    (product,) = (op for op in net.result.ops if op.kind == "BATCH_MATMUL")
    assert [x.producer.kind for x in product.operands] == ["LceDequantize"] * 2
    assert (product.options.get("adj_x", False), product.options["adj_y"]) == (False, True)


def test_thresholds_are_exact_to_the_last_bit(net, lce, graphs):
    x = net.op("MUL", net.input(1, 1, 1), 0.7)
    quantized = [dorefa(net, x, 3), ternary(net, x, 0.05), net.op("SIGN", x)]
    padded = net.pad(quantized[1], [(0, 0), (0, 1)], 1)  # This one counts from the top.
    layers = [net.conv(y, np.ones((1, 1, y.shape[2], 1))) for y in (*quantized, padded)]
    net.convert(*layers)
    source, converted = graphs.write(net.graph(*layers)), lce.Interpreter(net.file)
    ties = np.float32([0.05, -0.05, *((np.arange(7) + 0.5) / 7)]) / np.float32(0.7)
    near = (ties.view(np.int32)[:, np.newaxis] + np.arange(-3, 4, dtype=np.int32)).view(np.float32)
    for value in np.float32([0, -0.0, 1e-30, -1e-30, 1e30, -1e30, *near.ravel()]):
        sample = value.reshape(1, 1, 1, 1)
        np.testing.assert_array_equal(converted.predict(sample), run_litert(source, [sample]))
