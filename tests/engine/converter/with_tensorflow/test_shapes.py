"""Open axes, and batches above 1."""

from dataclasses import replace

import larq
import numpy as np
import pytest
import tensorflow as tf
from keras_models import BINARY, STRICT, convert_and_check, kinds, layers, samples, sequence
from larq.layers import QuantConv1D, QuantConv2D, QuantDense

import larq_compute_engine as lce
from larq_compute_engine._graph import read
from larq_compute_engine.converter.running import Runner

ONES = {"padding": "same", "pad_values": 1.0, **BINARY}


def assert_same_at(model, file, *shapes):
    graph = read(file)
    run = Runner(graph, graph.outputs)
    for shape in shapes:
        x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        (actual,), expected = run([x]).values(), model(x).numpy()
        np.testing.assert_allclose(
            actual, expected, atol=1e-4 * np.abs(expected).max(), strict=True
        )


def test_open_height_and_width():
    model = sequence(
        (None, None, 3),
        layers.Conv2D(32, 3, padding="same"),
        QuantConv2D(32, 3, **ONES),
        layers.BatchNormalization(),
        QuantConv2D(32, (4, 3), strides=2, **ONES),
        layers.MaxPool2D(padding="same"),
        QuantConv2D(32, 3, dilation_rate=2, **ONES),
        QuantConv2D(32, 3, dilation_rate=(1, 3), padding="same", **BINARY),
        QuantDense(8, **BINARY),
        layers.UpSampling2D(),
        layers.Conv2DTranspose(4, 2, 2),
    )
    file, _ = convert_and_check(model)
    assert read(file).inputs[0].signature == (1, -1, -1, 3)
    assert kinds(file)[:8] == [
        *("CONV_2D", "LceQuantize", "LceBconv2d", "LceBconv2d", "LceBMaxPool2d"),
        *("LceBconv2d", "LceBconv2d", "LceQuantize"),
    ]
    assert_same_at(model, file, (1, 9, 14, 3), (1, 16, 7, 3))
    convert_and_check(model, replace(STRICT, dataset=samples(model)))


@pytest.mark.parametrize("batch", [1, None])
def test_open_length(batch):
    model = sequence(
        (None, 32),
        QuantDense(32, **BINARY),
        layers.LayerNormalization(),
        QuantConv1D(32, 3, strides=2, **ONES),
        QuantConv1D(8, 3, dilation_rate=2, **ONES),
        layers.GlobalAveragePooling1D(),
    )
    file, _ = convert_and_check(model, replace(STRICT, input_shapes=[(batch, None, 32)]))
    assert read(file).outputs[0].signature == ((-1, 8) if batch is None else ())
    assert_same_at(model, file, (batch or 3, 7, 32), (1, 12, 32))


@pytest.mark.parametrize("batch", [3, None])
def test_a_batch_is_fixed_or_open_on_request(batch):
    parts = QuantConv2D(32, 3, **ONES), layers.Flatten(), QuantDense(4, **BINARY)
    model = sequence((4, 32), layers.Reshape((4, 4, 8)), *parts)
    file, _ = convert_and_check(model, replace(STRICT, input_shapes=[(batch, 4, 32)]))
    assert_same_at(model, file, (3, 4, 32))


def test_the_models_own_batch_is_kept():
    model = tf.keras.Sequential([layers.Input((8,), 3), QuantDense(4, **BINARY)])
    assert_same_at(model, lce.convert_keras_model(model), (3, 8))


def test_strides_with_a_padding_of_minus_one():
    options = ONES | {"pad_values": -1.0}
    model = sequence((None, None, 8), QuantConv2D(4, 3, strides=2, **options))
    assert_same_at(model, lce.convert_keras_model(model, strict=True), (1, 5, 8, 8))


def test_shapes_must_suit_the_model():
    model = tf.keras.Sequential([layers.Input((4,), name="x"), larq.quantizers.SteSign()])
    for shapes, message in [
        ([(1, 4), (1, 4)], "a shape for each, not 2"),
        ({"y": (1, 4)}, "no input 'y'"),
        ({"x": (1, None)}, "build the model with None"),
    ]:
        with pytest.raises(ValueError, match=message):
            lce.convert_keras_model(model, input_shapes=shapes)
