"""Which layers become LceBconv2d, with which padding, and what is said about the rest."""

import numpy as np
import pytest

ONE = [(1, 1), (1, 1)]


def padding_of(net):
    (conv,) = net.convolutions()
    return conv.options["padding"], conv.options["pad_values"]


@pytest.mark.parametrize("channels", [1, 31, 32, 70])
@pytest.mark.parametrize("geometry", [{}, {"stride": 2}, {"dilation": 2}])
@pytest.mark.parametrize("padding", ["valid", "same"])
def test_convolution_with_scales_and_biases(net, channels, geometry, padding):
    scales = np.float32([0.5, 0, -2, 1, 3]).reshape(-1, 1, 1, 1)
    weights = net.signs(5, 3, 2, channels) * scales
    y = net.conv(net.sign(net.input(7, 8, channels)), weights, net.eighths(5), padding, **geometry)
    assert net.convert(y) == "Quantize Bconv2d"
    assert net.reasons == {}


def test_groups(net):
    assert (
        net.convert(net.conv(net.sign(net.input(4, 4, 64)), net.signs(6, 3, 3, 32)))
        == "Quantize Bconv2d"
    )


@pytest.mark.parametrize(
    ("amounts", "value", "stride", "kinds", "padding"),
    [
        (ONE, 1, 1, "Quantize Bconv2d", (0, 1)),
        (ONE, 0, 1, "Quantize Bconv2d", (0, 0)),
        ([(0, 1), (0, 1)], 1, 2, "Quantize Bconv2d", (0, 1)),
        (ONE, 1, 2, "Quantize PAD Bconv2d", (1, 0)),
        (ONE, -1, 1, "Quantize Dequantize PADV2 Quantize Bconv2d", (1, 0)),
        (ONE, 0, 2, "Quantize PAD Bconv2d PAD PAD ADD ADD", (1, 0)),
        ([(2, 0), (0, 0)], 0.5, 1, "Quantize PAD Bconv2d PAD ADD", (1, 0)),
        ([(0, 1), (0, 0)], 0, 2, "Quantize PAD Bconv2d PAD ADD", (1, 0)),
    ],
)
def test_explicit_padding(net, amounts, value, stride, kinds, padding):
    padded = net.pad(net.sign(net.input(6, 8, 40)), amounts, value)
    assert net.convert(net.conv(padded, 5, stride=stride)) == kinds
    assert padding_of(net) == padding


def test_same_padding_that_adds_nothing_is_valid(net):
    net.convert(net.conv(net.sign(net.input(4, 4, 8)), net.signs(3, 1, 1, 8), padding="same"))
    assert padding_of(net) == (1, 0)


def test_inputs_of_zero_and_one(net):
    x = net.op("SIGN", net.op("RELU", net.input(6, 6, 40)))
    assert net.convert(net.conv(x, 5, padding="same")) == "SUB Quantize Bconv2d"
    assert padding_of(net) == (0, 1)
    assert "CONV_2D" not in net.convert(net.conv(net.pool(x), 5, padding="same"))


def test_weights_of_zero_and_one(net):
    y = net.conv(net.sign(net.input(5, 5, 9)), np.maximum(net.signs(4, 3, 3, 9), 0), 1, "same")
    assert net.convert(y) == "Quantize Bconv2d Bconv2d ADD"


def test_signs_that_are_moved_about_are_still_signs(net):
    a, b = net.sign(net.input(6, 6, 5)), net.sign(net.input(6, 6, 9))
    joined = net.op("CONCATENATION", a, b, shape=(1, 6, 6, 14), axis=3)
    assert net.convert(net.dense(net.reshape(net.pool(joined), 126), 3)).endswith("Bconv2d RESHAPE")


@pytest.mark.parametrize("shape", [(70,), (5, 33), (2, 3, 32)])
def test_dense(net, shape):
    y = net.dense(net.sign(net.input(*shape)), 7, net.eighths(7))
    assert net.convert(y) == "Quantize RESHAPE Bconv2d RESHAPE"


@pytest.mark.parametrize(
    ("amounts", "value", "kinds"),
    [
        ((1, 1), 1, "Quantize RESHAPE Bconv2d RESHAPE"),
        ((2, 0), 0, "Quantize RESHAPE PAD Bconv2d PAD ADD RESHAPE"),
    ],
)
def test_one_dimension(net, amounts, value, kinds):
    image = net.reshape(net.pad(net.sign(net.input(9, 20)), [amounts], value), 1, 11, 20)
    assert net.convert(net.reshape(net.conv(image, net.signs(6, 1, 3, 20)), 9, 6)) == kinds


def test_reasons(net):
    x, large = net.input(5, 5, 48), net.input(99, 99, 2)
    signs = net.sign(x)
    nearly = net.signs(2, 3, 3, 48)
    nearly[1, 0, 0, 0] *= 1 - 1 / 128
    layers = [
        net.conv(x, 2, name="first"),
        net.conv(signs, nearly, name="uneven"),
        net.conv(signs, net.signs(2, 3, 3, 24), name="grouped"),
        net.conv(signs, 2, padding="same", name="zeros"),
        net.conv(net.pad(net.sign(large), [(20, 20), (20, 20)]), 8, name="wide"),
        net.conv(signs, net.eighths(2, 3, 3, 48), name="plain"),
    ]
    assert "Bconv2d" not in net.convert(
        *layers, target="xcore", quantized_layers=["uneven", "gone"]
    )
    assert net.reasons == {
        "first": "its input is not binarized",
        "uneven": "its weights are not binary",
        "grouped": "each group has 24 input channels, not a multiple of 32",
        "zeros": "the xcore target has no zero padding; use pad_values=1",
        "wide": "its padding is neither 'same' with 0, nor any amount of +1 or -1",
        "gone": "TensorFlow did not make it a convolution or a dense layer",
    }


def test_a_float_convolution_takes_over_its_padding(net):
    x, weights = net.input(6, 6, 3), net.eighths(4, 3, 3, 3)
    assert net.convert(net.conv(net.pad(x, ONE), weights)) == "CONV_2D"
    assert net.convert(net.conv(net.pad(x, ONE), weights, stride=2)) == "PAD CONV_2D"
    assert net.convert(net.conv(net.pad(x, ONE, 1), weights)) == "PADV2 CONV_2D"
