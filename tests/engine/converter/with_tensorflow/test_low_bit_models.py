"""Larq's ternary, DoReFa, transposed, depthwise and separable layers, against Keras."""

import os
import sys
from dataclasses import replace

import larq
import numpy as np
import pytest
import tensorflow as tf
from keras_models import (
    BINARY,
    STRICT,
    assert_same_outputs,
    convert_and_check,
    kinds,
    layers,
    pick,
    randomized,
    samples,
    sequence,
)
from larq.layers import QuantConv1D, QuantConv2D, QuantConv2DTranspose, QuantDense
from larq.quantizers import DoReFa, SteSign, SteTern
from test_shapes import assert_same_at

import larq_compute_engine as lce
from larq_compute_engine._graph import read, write
from larq_compute_engine._graph.bit_planes import low_bit_layers
from larq_compute_engine.converter import check, convert_source
from larq_compute_engine.converter.frontend import freezing
from larq_compute_engine.converter.frontend.source import source_of

OWN = replace(STRICT, target="lce")
FLOAT_OPS = {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"}


@pytest.fixture(autouse=True)
def without_litert(monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)


def bits(file):
    return sorted((x.input_bits, x.weight_bits) for x in low_bit_layers(read(file)))


def random_layer(random, x):
    inputs = pick(random, SteSign(), "ste_heaviside", SteTern(0.3), *map(DoReFa, (2, 2, 3, 4)))
    weights = pick(
        random,
        *(SteSign(), SteTern(0.2), SteTern(ternary_weight_networks=True)),
        *(DoReFa(k, "weights") for k in (2, 3, 4)),
    )
    options = {"input_quantizer": inputs, "activation": pick(random, None, None, "relu")}
    kind = pick(random, "plain", "grouped", "depthwise", "transposed", "dense")
    if kind == "dense":
        return QuantDense(36, kernel_quantizer=weights, **options)(x)
    options |= {"kernel_size": pick(random, 1, 2, 3, 3), "padding": pick(random, "same", "valid")}
    if kind == "transposed":
        strides = pick(random, 1, 2, (2, 3))
        return QuantConv2DTranspose(12, strides=strides, kernel_quantizer=weights, **options)(x)
    options |= pick(random, {}, {"strides": 2}, {"dilation_rate": 2, "padding": "same"})
    options["pad_values"] = pick(random, 0.0, 1.0)
    if kind == "depthwise":
        options |= {"depth_multiplier": pick(random, 1, 1, 2), "depthwise_quantizer": weights}
        return larq.layers.QuantDepthwiseConv2D(**options)(x)
    groups = pick(random, 2, 3, 6) if kind == "grouped" else 1
    return QuantConv2D(36, groups=groups, kernel_quantizer=weights, **options)(x)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LCE_TEST_SEEDS", 4))))
def test_random_model(seed):
    random = np.random.default_rng(seed)
    x = inputs = layers.Input((19, 20, 36))
    for _ in range(3):
        x = layers.BatchNormalization()(random_layer(random, x))
    model = randomized(tf.keras.Model(inputs, x), seed)
    file, agreement = convert_and_check(model, OWN)
    assert agreement.quantizers == len(bits(file)) == 3
    assert {*FLOAT_OPS, "SIGN", "ROUND"}.isdisjoint(kinds(file))


def test_ternary_and_two_bits_need_only_upstreams_ops():
    ternary = {"input_quantizer": "ste_tern", "kernel_quantizer": "ste_tern"}
    two_bits = {"input_quantizer": DoReFa(2), "kernel_quantizer": "magnitude_aware_sign"}
    model = sequence(
        (8, 8, 20),
        QuantConv2D(24, 3, padding="same", **ternary),
        layers.BatchNormalization(),
        QuantConv2D(32, 3, padding="same", pad_values=1.0, **ternary),
        layers.BatchNormalization(),
        layers.ReLU(),
        QuantConv2D(8, 3, padding="same", **two_bits),
        layers.BatchNormalization(),
        QuantConv2DTranspose(16, 2, 2, **BINARY),
        QuantConv2D(16, 3, groups=2, **BINARY),
        layers.BatchNormalization(),
        layers.Flatten(),
        QuantDense(9, **two_bits),
    )
    file, agreement = convert_and_check(model)
    assert agreement.quantizers == 6
    assert bits(file) == [(1, 1), (1, 2), (2, 1), (2, 1), (2, 2), (2, 2)]
    assert set(kinds(file)) <= {
        *("LceQuantize", "LceBconv2d", "ADD", "SUB", "MUL", "RESHAPE", "DEPTH_TO_SPACE")
    }
    assert_same_outputs(model, file)
    convert_and_check(model, replace(STRICT, dataset=samples(model)))


@pytest.mark.parametrize(("quantizer", "target"), [(SteTern(0.5), "arm"), (DoReFa(4), "lce")])
def test_the_check_notices_a_wrong_threshold(quantizer, target):
    model = sequence((200,), QuantDense(3, input_quantizer=quantizer, kernel_quantizer="ste_sign"))
    source = source_of(freezing.freeze_keras_model(model))
    graph = convert_source(source, replace(STRICT, target=target))
    check.check(source, graph, write(graph))
    thresholds = next(x for x in graph.ops[1].operands if x.data is not None)
    thresholds.data = thresholds.data + np.float32(0.1)  # For SteTern, some zeros become -1.
    with pytest.raises(check.Mismatch, match="values of model"):
        check.check(source, graph, write(graph))
    thresholds.data = thresholds.data - np.float32(0.2)
    with pytest.raises(check.Mismatch, match="values of model"):
        check.check(source, graph, write(graph))


@pytest.mark.parametrize("rank", [1, 2])
def test_separable(rank):
    quantizers = {f"{part}_quantizer": "ste_sign" for part in ("input", "depthwise", "pointwise")}
    layer = getattr(larq.layers, f"QuantSeparableConv{rank}D")(70, 3, padding="same", **quantizers)
    model = sequence((*[6] * rank, 64), layer, layers.BatchNormalization())
    file, _ = convert_and_check(model, OWN)
    assert bits(file) == [(1, 1)]
    assert len(file) < 64 * 70 * 4 / 3
    assert_same_outputs(model, file)


def test_causal_layer():
    options = {"input_quantizer": DoReFa(2), "kernel_quantizer": "ste_tern", "padding": "causal"}
    model = sequence((9, 20), QuantConv1D(8, 3, **options))
    file, _ = convert_and_check(model)
    assert bits(file) == [(2, 2)]


def test_open_height_and_width():
    model = sequence(
        (None, None, 8),
        QuantConv2D(16, 3, padding="same", input_quantizer=DoReFa(2), kernel_quantizer="ste_tern"),
        larq.layers.QuantDepthwiseConv2D(
            3, 2, "same", 1.0, 2, input_quantizer="ste_tern", depthwise_quantizer="ste_sign"
        ),
        QuantConv2DTranspose(16, 3, 2, "same", **BINARY),
        QuantConv2DTranspose(4, 4, 3, output_padding=(1, 2), **BINARY),
        QuantConv2DTranspose(4, 2, 2, input_quantizer="ste_tern", kernel_quantizer="ste_sign"),
    )
    file, _ = convert_and_check(model, replace(OWN, input_shapes=[(None, None, None, 8)]))
    assert {*FLOAT_OPS, "SHAPE"}.isdisjoint(kinds(file))
    assert_same_at(model, file, (1, 3, 4, 8), (2, 2, 1, 8))


def test_attention():
    x = layers.Input((10, 64))

    def heads():
        y = layers.Reshape((10, 2, 32))(layers.Dense(64)(x))
        return layers.Permute((2, 1, 3))(SteSign()(y))

    scores = tf.matmul(heads(), heads(), transpose_b=True) / 4 + 0.1
    model = randomized(tf.keras.Model(x, larq.quantizers.SteHeaviside()(scores) @ heads()))
    file, _ = convert_and_check(model)
    products = [op for op in read(file).ops if op.kind == "BATCH_MATMUL"]
    assert [[x.producer.kind for x in op.operands] for op in products] == [
        ["LceDequantize"] * 2
    ] * 2
    assert_same_outputs(model, file)


def test_a_first_layer_keeps_its_weights_packed():
    layer = QuantConv2D(64, 7, kernel_quantizer="ste_tern", name="first")
    model = sequence((9, 9, 3), layer, layers.BatchNormalization())
    with pytest.warns(lce.FloatLayerWarning, match="first: its input is not binarized"):
        file, _ = convert_and_check(model, replace(STRICT, strict=False))
    assert len(file) < 64 * 7 * 7 * 3 * 4 / 6
    assert_same_outputs(model, file)
