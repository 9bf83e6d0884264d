"""Small Larq models with seeded weights, and the comparison of each with its conversion."""

import larq
import numpy as np
import tensorflow as tf

import larq_compute_engine as lce
from larq_compute_engine._graph import read, write
from larq_compute_engine.converter import Settings, check, convert_source
from larq_compute_engine.converter.frontend import freezing
from larq_compute_engine.converter.frontend.source import source_of

layers = tf.keras.layers
BINARY = {"input_quantizer": "ste_sign", "kernel_quantizer": "ste_sign"}
STRICT = Settings(tf.float32, tf.float32, "arm", None, strict=True)
FLOAT_OPS = {"CONV_2D", "FULLY_CONNECTED", "SIGN", "ROUND"}


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def random_options(random):
    one_bit = [larq.quantizers.DoReFa(1, mode) for mode in ("activations", "weights")]
    signs = ["ste_sign", "approx_sign", "swish_sign", "ste_heaviside"]
    return {
        "input_quantizer": pick(random, *signs, one_bit[0], lambda x: tf.where(x >= 0, 1.0, -1.0)),
        "kernel_quantizer": pick(random, *signs, one_bit[1], "magnitude_aware_sign"),
        "use_bias": pick(random, True, False),
        "activation": pick(random, None, None, "relu", tf.nn.relu6, "hard_tanh"),
    }


def random_model(seed):
    """Returns the model and its number of binary layers."""
    random = np.random.default_rng(seed)
    rank = pick(random, 1, 2, 2)
    convolution = getattr(larq.layers, f"QuantConv{rank}D")
    x = inputs = layers.Input((*random.integers(17, 21, rank), pick(random, 3, 32, 64)))
    for block in range(3):
        options = pick(random, {}, {}, {"strides": 2}, {"dilation_rate": 2})
        options |= pick(
            random,
            {"padding": "valid" if block == 0 else "same"},
            {"padding": "causal" if rank == 1 else "same"},
            {"padding": "same", "pad_values": pick(random, 1.0, 1.0, -1.0)},
        )
        groups = pick(random, 1, 2) if x.shape[-1] == 64 else 1
        filters = pick(random, 6, 32, 34, 64)
        y = convolution(
            filters, pick(random, 1, 2, 3, 3), groups=groups, **options, **random_options(random)
        )(x)
        if random.random() < 0.3:
            y = getattr(layers, f"MaxPool{rank}D")(padding="same")(y)
        y = layers.BatchNormalization()(y)
        y = pick(random, layers.Layer, layers.Layer, layers.ReLU, layers.LeakyReLU)()(y)
        y = layers.BatchNormalization()(y) if random.random() < 0.5 else y
        x = x + y if x.shape[1:] == y.shape[1:] else y
    x = pick(random, layers.Flatten, layers.Layer, getattr(layers, f"GlobalMaxPool{rank}D"))()(x)
    for units in (37, 5):
        x = layers.BatchNormalization()(x)
        x = larq.layers.QuantDense(units, **random_options(random))(x)
    return randomized(tf.keras.Model(inputs, x), seed), 5


def randomized(model, seed=0):
    """Sets every weight, with some batch norms' scales zero or less, and fits the statistics."""
    random = np.random.default_rng(seed)
    for weight in model.trainable_weights:
        values = random.normal(0, 0.5, weight.shape)
        if "gamma" in weight.name:
            values[0] = 0
        weight.assign(values)
    for layer in model.submodules:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(tf.nest.pack_sequence_as(model.input, samples(model)), training=True)
    return model


def sequence(shape, *parts):
    return randomized(tf.keras.Sequential([layers.Input(shape), *parts], name="model"))


def samples(model, count=8, seed=1):
    """An open axis has 12 values. Integers are pixels if they are uint8, or else tokens."""
    random = np.random.default_rng(seed)

    def values(x):
        shape = (count, *(size or 12 for size in x.shape[1:]))
        if x.dtype.is_floating:
            return random.normal(size=shape).astype(np.float32)
        return random.integers(0, 256 if x.dtype == tf.uint8 else 50, shape, x.dtype.name)

    return [values(x) for x in model.inputs]


def kinds(file):
    return [op.kind for op in read(file).ops]


def assert_same_outputs(model, file):
    """A rounding error may flip a sign in some samples, but a wrong model fails on all."""
    x = samples(model)
    expected = tf.nest.flatten(model(tf.nest.pack_sequence_as(model.input, x)))
    actual = tf.nest.flatten(lce.Interpreter(file).predict(x))
    for ours, theirs in zip(actual, map(np.asarray, expected), strict=True):
        assert ours.shape == theirs.shape
        errors = np.abs(ours - theirs).reshape(len(ours), -1).max(axis=1)
        assert np.median(errors) <= 1e-4 * np.abs(theirs).max()


def convert_and_check(model, settings=STRICT):
    source = source_of(freezing.freeze_keras_model(model, settings.input_shapes))
    graph = convert_source(source, settings)
    file = write(graph)
    return file, check.check(source, graph, file)
