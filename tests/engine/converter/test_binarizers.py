"""Each way of writing a binarizer. The inputs include zeros, and values on each threshold."""

import importlib

import numpy as np
import pytest


@pytest.fixture
def convert(net):
    module = importlib.import_module("larq_compute_engine.converter.passes.binarizers")
    return lambda output: net.convert(output, run=module.find_binarizers)


def test_sign_of_sign(net, convert):
    x = net.input(5, 37)
    assert convert(net.sign(x)) == "Quantize Dequantize"
    assert convert(net.op("SIGN", net.op("ADD", 0.5, net.op("SIGN", x)))) == "Quantize Dequantize"
    assert convert(net.sign(x, offset=-0.1)) == "SUB Quantize Dequantize MUL"
    assert convert(net.sign(net.op("RELU", x))) == "RELU Quantize Dequantize"


@pytest.mark.parametrize("offset", [0, 1, -1, 2])
def test_an_offset_that_does_not_make_two_values_is_no_binarizer(net, convert, offset):
    kinds = convert(net.sign(net.input(40), offset))
    # With 1 and -1 the results are still two values, though not +1 and -1.
    assert ("Quantize" in kinds) == (abs(offset) == 1)


def test_heaviside(net, convert):
    x = net.input(40)
    assert convert(net.op("SIGN", net.op("RELU", x))) == "SUB Quantize Dequantize MUL ADD"
    assert "SIGN" not in convert(net.op("SIGN", net.op("ADD", x, 0.5, activation="relu6")))
    assert convert(net.op("SIGN", x)) == "SIGN"


def test_one_bit_dorefa(net, convert):
    clipped = net.op("RELU", net.op("MINIMUM", net.input(200), 1))
    assert convert(net.op("ROUND", clipped)) == "MINIMUM SUB Quantize Dequantize MUL ADD"
    assert "Quantize" not in convert(net.op("ROUND", net.op("MUL", clipped, 3)))


@pytest.mark.parametrize("comparison", ["GREATER_EQUAL", "GREATER", "LESS_EQUAL", "LESS"])
@pytest.mark.parametrize("select", ["SELECT", "SELECT_V2"])
@pytest.mark.parametrize(("if_true", "if_false"), [(1, -1), (-1, 1), (3, 0)])
def test_selection(net, convert, comparison, select, if_true, if_false):
    x = net.input(3, 70)
    branches = [np.full(x.shape, value) for value in (if_true, if_false)]
    for operands in ((x, 0), (x, net.eighths(70)), (0.5, x)):
        kinds = convert(net.op(select, net.op(comparison, *operands, type="bool"), *branches))
        assert set(kinds.split()) <= {"SUB", "Quantize", "Dequantize", "MUL", "ADD"}


def test_a_comparison_with_zero_needs_no_op(net, convert):
    condition = net.op("GREATER_EQUAL", net.input(40), 0, type="bool")
    assert convert(net.op("SELECT_V2", condition, 1, -1)) == "Quantize Dequantize"
    assert convert(net.op("CAST", condition)) == "Quantize Dequantize MUL ADD"


def test_other_conditions_stay_bool(net, convert):
    condition = net.op("EQUAL", net.input(9, 1), 0, type="bool")
    assert convert(net.op("SELECT_V2", condition, 1, -1)) == "EQUAL Quantize Dequantize"
    wide = net.op("SELECT_V2", condition, np.ones(33), -1)
    assert convert(wide) == "EQUAL BROADCAST_TO Quantize Dequantize"


def test_a_comparison_is_broadcast(net, convert):
    condition = net.op("GREATER_EQUAL", net.input(9, 1), 0, type="bool")
    assert convert(net.op("SELECT_V2", condition, np.ones(33), -1)) == "ADD Quantize Dequantize"


def test_branches_that_vary_are_left_alone(net, convert):
    x = net.input(8)
    condition = net.op("LESS", x, 0, type="bool")
    assert convert(net.op("SELECT_V2", condition, net.eighths(8), -1)) == "LESS SELECT_V2"
    assert convert(net.op("SELECT_V2", condition, x, -1)) == "LESS SELECT_V2"
