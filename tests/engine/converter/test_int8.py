"""Fake-quantized models, and the two utilities that change inputs and outputs."""

import importlib

import numpy as np
import pytest

STEP = 0.25


@pytest.fixture
def util(lce):
    return importlib.import_module("larq_compute_engine.mlir.python.util")


def float_ops(net):
    return [op.kind for op in net.result.ops if op.output.type == "float32"]


def binary_model(net, padding="valid"):
    x = net.sign(net.fake_quant(net.input(6, 6, 9)))
    return net.fake_quant(net.conv(x, net.signs(4, 3, 3, 9) / 2, 0.25, padding))


def test_int8_into_and_out_of_a_binary_layer(net):
    assert net.convert(binary_model(net)) == "QUANTIZE Quantize Bconv2d DEQUANTIZE"
    assert [op.output.type for op in net.result.ops] == ["int8", "int32", "int8", "float32"]


def test_zero_padding_keeps_the_float_output_that_upstream_needs(net):
    assert net.convert(binary_model(net, "same")).endswith("Bconv2d QUANTIZE DEQUANTIZE")


def test_a_fake_quantized_binarizer_is_still_one(net):
    x = net.fake_quant(net.sign(net.input(6, 6, 9)), 1 / 64)
    assert net.convert(net.conv(x, 4, padding="same")) == "Quantize Bconv2d"
    assert net.convert(x) == "Quantize Dequantize DEQUANTIZE"


def test_builtin_ops_between_ranges_become_int8(net):
    x = net.fake_quant(net.input(6, 6, 4))
    stem = net.fake_quant(net.conv(x, net.eighths(4, 3, 3, 4) / 4, net.eighths(4), "same"))
    total = net.fake_quant(net.op("ADD", x, x, activation="relu"), 0.5, 3)
    joined = net.fake_quant(net.op("CONCATENATION", stem, total, shape=(1, 6, 6, 8), axis=3))
    scaled = net.fake_quant(net.op("MUL", x, net.eighths(4)))
    scores = net.dense(net.reshape(net.pool(x), 36), net.eighths(5, 36) / 4, net.eighths(5))
    outputs = joined, scaled, net.fake_quant(scores), net.op("LOGISTIC", x)
    net.convert(*outputs, allowed=STEP)  # Ties may round either way.
    assert float_ops(net) == ["DEQUANTIZE"] * 4


def test_weights_keep_the_grid_that_they_were_trained_on(net):
    integers = net.random.integers(-100, 101, (3, 3, 3, 4))
    integers[:, 0, 0, 0] = 100, 97, 0
    integers[1], integers[2] = integers[1].clip(-97, 97), 0
    y = net.conv(net.fake_quant(net.input(4, 4, 4)), integers / 512, [0, 1, 2])
    net.convert(net.fake_quant(y), allowed=STEP)
    (conv,) = (op for op in net.result.ops if op.kind == "CONV_2D")
    np.testing.assert_array_equal(conv.constant(1), integers)


def test_a_layer_without_a_range_stays_float(net):
    net.convert(net.conv(net.fake_quant(net.input(4, 4, 4)), net.eighths(3, 3, 3, 4)))
    assert float_ops(net) == ["DEQUANTIZE", "CONV_2D"]


def test_the_default_range_makes_everything_int8(net):
    x = net.input(6, 6, 9)
    residual = net.conv(net.pad(net.sign(x), [(1, 1)] * 2, 1), net.signs(9, 3, 3, 9) / 8)
    y = net.pool(net.op("ADD", x, residual))
    net.convert(y, default_int8_range=(-16, 15.875))  # Its steps are eighths, so nothing rounds.
    assert float_ops(net) == ["DEQUANTIZE"]


def test_int8_inputs_and_outputs(lce, net, util):
    net.convert(binary_model(net))
    changed = lce.Interpreter(
        util.modify_integer_quantized_model_io_type(net.file, np.int8, "int8")
    )
    assert changed.input_types == changed.output_types == [np.int8]
    assert (changed.input_scales, changed.input_zero_points) == ([STEP], [-8])
    x = net.random.integers(-100, 100, (2, 6, 6, 9), np.int8)
    expected = lce.Interpreter(net.file).predict((x + 8) * STEP)
    np.testing.assert_array_equal((changed.predict(x) + 8.0) * STEP, expected)
    half = util.modify_integer_quantized_model_io_type(net.file, inference_output_type=np.int8)
    assert lce.Interpreter(half).input_types == [np.float32]


def test_int8_is_never_silently_float(net, util):
    x = net.input(4)
    net.convert(net.op("ADD", net.fake_quant(x), x))
    with pytest.raises(ValueError, match=r"input 'input0' cannot be int8.*fake_quant"):
        util.modify_integer_quantized_model_io_type(net.file, inference_input_type=np.int8)
    with pytest.raises(ValueError, match="output 'add' cannot be int8"):
        util.modify_integer_quantized_model_io_type(net.file, inference_output_type=np.int8)
    with pytest.raises(ValueError, match=r"must be tf.float32 or tf.int8"):
        util.modify_integer_quantized_model_io_type(net.file, np.uint8)


def test_strip_lcedequantize_ops(lce, net, util):
    x = net.input(4)
    net.convert(net.sign(x), net.op("ABS", x), net.fake_quant(net.sign(x)))
    stripped = lce.Interpreter(util.strip_lcedequantize_ops(net.file))
    results = stripped.predict(np.float32([[-1, 0, 2, -3]]))
    assert [result.tolist() for result in results] == [[[9]], [[1, 0, 2, 3]], [[9]]]
    net.convert(net.fake_quant(x))
    with pytest.raises(ValueError, match="no output of the model comes from LceDequantize"):
        util.strip_lcedequantize_ops(net.file)
