"""Real Larq models against Keras. LCE_TEST_SEEDS chooses how many random ones."""

import os
import sys
from dataclasses import replace

import larq
import numpy as np
import pytest
import tensorflow as tf
from keras_models import (
    BINARY,
    FLOAT_OPS,
    STRICT,
    assert_same_outputs,
    convert_and_check,
    kinds,
    layers,
    random_model,
    randomized,
    samples,
    sequence,
)
from larq.layers import QuantConv2D, QuantDense

import larq_compute_engine as lce
from larq_compute_engine._graph import read, write
from larq_compute_engine.converter import check, convert_source, frontend
from larq_compute_engine.converter.frontend import freezing
from larq_compute_engine.converter.frontend.source import source_of


@pytest.mark.parametrize("seed", range(int(os.environ.get("LCE_TEST_SEEDS", 8))))
def test_random_model(seed, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)  # The engine must run it all.
    model, binary_layers = random_model(seed)
    file, agreement = convert_and_check(model)
    assert agreement.quantizers == binary_layers
    assert FLOAT_OPS.isdisjoint(kinds(file))
    assert_same_outputs(model, file)


def test_nested_and_shared_layers_with_several_inputs_and_outputs():
    shared = QuantConv2D(33, 3, padding="same", name="shared", **BINARY)
    block = tf.keras.Sequential([shared, layers.BatchNormalization()], name="block")
    z, a = layers.Input((6, 6, 33), name="z"), layers.Input((5, 5, 33), name="a")
    twice = block(block(z))
    scores = QuantDense(4, name="scores", **BINARY)(layers.Flatten()(shared(a)))
    model = randomized(tf.keras.Model([z, a], [scores, twice, scores], name="model"))
    file, _ = convert_and_check(model)
    assert kinds(file).count("LceBconv2d") == 4
    assert read(file).input_keys == ["z", "a"]
    assert {"z", "model/block/shared", "model/scores"} <= set(lce.Interpreter(file).tensor_names)
    assert_same_outputs(model, file)


def test_a_straight_through_binarizer_of_ones_own():
    def quantizer(x):
        return x + tf.stop_gradient(tf.where(x >= 0, 1.0, -1.0) - x)

    layer = QuantConv2D(8, 3, input_quantizer=quantizer, kernel_quantizer=quantizer)
    model = randomized(tf.keras.Sequential([layers.Input((6, 6, 8)), layer]))
    file, _ = convert_and_check(model)
    assert kinds(file) == ["LceQuantize", "LceBconv2d"]


def test_branches_and_an_unused_input():
    x, unused = layers.Input((6, 6, 9)), layers.Input((2,))
    y = layers.Concatenate()([QuantConv2D(4, k, padding="same", **BINARY)(x) for k in (1, 3)])
    model = randomized(tf.keras.Model([unused, x], larq.quantizers.SteSign()(y[..., 1:])))
    file, _ = convert_and_check(model)
    assert kinds(file).count("LceQuantize") == 2
    assert_same_outputs(model, file)


def test_subclassed_model_with_a_dict():
    class Net(tf.keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = QuantDense(3, **BINARY)

        def call(self, x):
            return {"y": self.dense(x["b"]), "x": x["a"] if x["a"].shape[1] == 2 else None}

    with pytest.raises(ValueError, match="call it on some data first"):
        lce.convert_keras_model(model := Net())
    x = {"b": np.float32([[1, -1, 0]]), "a": np.float32([[1, 2]])}
    expected = model(x)
    file = lce.convert_keras_model(model, strict=True)
    assert (read(file).input_keys, read(file).output_keys) == (["a", "b"], ["x", "y"])
    actual = lce.Interpreter(file).predict([x["a"], x["b"]])
    assert [y.tolist() for y in actual] == [expected[key].numpy().tolist() for key in "xy"]


def test_every_layer_left_in_float_is_named():
    five_bits = larq.quantizers.DoReFa(5)
    model = sequence(
        (9, 9, 3),
        QuantConv2D(8, 1, kernel_quantizer="ste_sign", name="first"),
        QuantConv2D(8, 1, name="plain"),
        QuantConv2D(8, 3, input_quantizer=five_bits, kernel_quantizer="ste_sign", name="dorefa"),
        QuantConv2D(8, 3, groups=8, name="grouped", **BINARY),
        larq.layers.QuantDepthwiseConv2D(2, depthwise_quantizer="ste_sign", name="depthwise"),
        larq.layers.QuantConv2DTranspose(32, 2, name="transposed", **BINARY),
        QuantDense(9, input_quantizer="ste_sign", name="real"),
    )
    with pytest.warns(lce.FloatLayerWarning) as caught:
        file, _ = convert_and_check(model, replace(STRICT, strict=False))
    (message,) = (str(w.message) for w in caught if w.category is lce.FloatLayerWarning)
    assert message.splitlines()[1:] == [
        "  model/first: its input is not binarized",
        "  model/dorefa: its input's values do not fit 16 evenly spaced levels",
        "  model/grouped: upstream's ops cannot run it quickly; target='lce' can",
        "  model/depthwise: its input is not binarized",
        "  model/transposed: upstream's ops cannot run it quickly; target='lce' can",
        "  model/real: its weights do not fit 16 evenly spaced levels",
    ]
    assert_same_outputs(model, file)
    with pytest.raises(ValueError, match="model/first: its input is not binarized"):
        lce.convert_keras_model(model, strict=True)


def test_a_recurrent_layer_runs_on_litert_and_may_pass_its_state():
    x, state = layers.Input((5, 9)), layers.Input((4,))
    results = layers.GRU(4, return_state=True)(QuantDense(8, **BINARY)(x), initial_state=state)
    model = randomized(tf.keras.Model([x, state], results))
    with pytest.warns(UserWarning, match=r"cannot run .*WHILE, in .*lce-engine\[litert\]"):
        file, _ = convert_and_check(model)
    assert read(file).resets_state
    assert_same_outputs(model, file)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_becomes_float32(policy):
    def build(dtype):
        x = inputs = layers.Input((6, 6, 3))
        x = layers.BatchNormalization(dtype=dtype)(layers.Conv2D(32, 3, dtype=dtype)(x))
        x = QuantConv2D(8, 3, padding="same", pad_values=1.0, dtype=dtype, **BINARY)(x)
        return tf.keras.Model(inputs, layers.Dense(3, dtype=dtype)(x))

    plain = randomized(build("float32"))
    tf.keras.mixed_precision.set_global_policy(policy)
    try:
        mixed = build(None)
    finally:
        tf.keras.mixed_precision.set_global_policy("float32")
    mixed.set_weights(plain.get_weights())
    with pytest.warns(UserWarning, match="half precision, and is converted as float32"):
        file, _ = convert_and_check(mixed)
    assert kinds(file) == kinds(lce.convert_keras_model(plain))
    assert_same_outputs(plain, file)


def fake_quant(limit):
    return layers.Lambda(lambda x: tf.quantization.fake_quant_with_min_max_vars(x, -limit, limit))


def test_fake_quantized_model():
    def int8_weights(w):
        return tf.quantization.fake_quant_with_min_max_vars(w, -1.0, 1.0, narrow_range=True)

    x = inputs = layers.Input((8, 8, 3))
    x = QuantConv2D(16, 3, kernel_quantizer=int8_weights)(fake_quant(4.0)(x))
    x = fake_quant(4.0)(layers.BatchNormalization()(x))
    y = QuantConv2D(16, 3, padding="same", pad_values=1.0, **BINARY)(x)
    x = fake_quant(6.0)(x + fake_quant(4.0)(layers.BatchNormalization()(y)))
    x = layers.Dense(6)(layers.Flatten()(layers.MaxPool2D()(x)))
    model = randomized(tf.keras.Model(inputs, fake_quant(24.0)(x)))
    file, _ = convert_and_check(model, replace(STRICT, input_type=tf.int8, output_type=tf.int8))
    assert all(tensor.type != "float32" for tensor in read(file).activations())
    (x,), (step,) = samples(model), lce.Interpreter(file).output_scales
    actual = lce.Interpreter(lce.convert_keras_model(model)).predict(x)
    # The dense layer's weights were not trained as int8, which can cost a step.
    assert np.median(np.rint(np.abs(actual - model(x)) / step).max(axis=1)) <= 1


def test_a_range_with_zero_between_two_steps_is_moved_as_in_keras():
    ranges = [(-1.0, 1.0), (-3.0, 3.0), (-0.7, 0.7), (-1.0, 9.0), (0.5, 2.0)]
    forms = [getattr(tf.quantization, f"fake_quant_with_min_max_{x}") for x in ("args", "vars")]
    x = layers.Input((400,))
    model = tf.keras.Model(x, [form(x, *ends) for form in forms for ends in ranges])
    file, _ = convert_and_check(model)
    values = np.random.default_rng(0).uniform(-10, 10, (1, 400)).astype(np.float32)
    for ours, theirs in zip(lce.Interpreter(file).predict(values), model(values), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_a_detector_must_count_its_boxes(monkeypatch):
    def detector(suppress, **options):
        boxes, scores = layers.Input((3, 4), 1), layers.Input((3,), 1)
        options |= {"max_output_size": 3, "iou_threshold": 0.5, "score_threshold": 0.0}
        layer = layers.Lambda(lambda x: suppress(boxes=x[0][0], scores=x[1][0], **options))
        return tf.keras.Model([boxes, scores], layer([boxes, scores]))

    counting = tf.raw_ops.NonMaxSuppressionV4
    for form in (tf.image.non_max_suppression, tf.image.non_max_suppression_with_scores, counting):
        with pytest.raises(ValueError, match=r"box 0\. Use tf.raw_ops.NonMaxSuppressionV4"):
            lce.convert_keras_model(detector(form))
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    file = lce.convert_keras_model(detector(counting, pad_to_max_output_size=True))
    boxes = np.float32([[[0, 0, 1, 1], [0, 0, 1, 1], [2, 2, 3, 3]]])
    chosen, (count,) = lce.Interpreter(file).predict([boxes, np.float32([[0.1, 0.9, 0.5]])])
    assert chosen[:count].tolist() == [1, 2]


def test_int8_needs_ranges():
    model = sequence((6, 6, 8), layers.Conv2D(8, 1), QuantConv2D(4, 3, **BINARY), layers.Softmax())
    types = {"inference_input_type": tf.int8, "inference_output_type": tf.int8}
    with pytest.raises(ValueError, match="cannot be int8"):
        lce.convert_keras_model(model, **types)
    with pytest.warns(UserWarning, match="default one"):
        file = lce.convert_keras_model(model, experimental_default_int8_range=(-3, 3), **types)
    assert kinds(file) == ["CONV_2D", "LceQuantize", "LceBconv2d", "SOFTMAX"]
    assert lce.Interpreter(file).predict(samples(model)[0].astype(np.int8)).dtype == np.int8


@pytest.mark.parametrize(
    ("position", "message"), [(0, "values of .*second.* differ"), (1, "is off by")]
)
def test_the_check_finds_one_wrong_weight(position, message):
    model = sequence((9, 9, 8), *(QuantConv2D(8, 3, name=n, **BINARY) for n in ("first", "second")))
    source = source_of(freezing.freeze_keras_model(model))
    graph = convert_source(source, STRICT)
    words = [op for op in graph.ops if op.kind == "LceBconv2d"][position].constant(1)
    words[0, 0, 0, 0] ^= 1
    with pytest.raises(check.Mismatch, match=message):
        check.check(source, graph, write(graph))


def test_one_int8_tensor_loosens_no_other_tolerance():
    model = sequence((6, 6, 3), fake_quant(4.0), layers.Conv2D(8, 3), layers.Dense(4))
    source = source_of(freezing.freeze_keras_model(model))
    graph = convert_source(source, STRICT)
    assert check.check(source, graph, write(graph)).int8_signs is not None
    for wrong in (graph, graph.unrounded):
        weights = next(op for op in wrong.ops if op.kind == "FULLY_CONNECTED").input(1)
        weights.data = weights.data * np.float32(1.01)
        with pytest.raises(check.Mismatch, match="is off by"):
            check.check(source, graph, write(graph))


def test_the_check_finds_a_wrong_int8_layer():
    model = sequence((6, 6, 3), layers.Conv2D(8, 3, name="stem"), QuantDense(4, **BINARY))
    source = source_of(freezing.freeze_keras_model(model))
    graph = convert_source(source, replace(STRICT, dataset=samples(model)))
    signs = check.check(source, graph, write(graph)).int8_signs
    assert signs.total == 2 * 4 * 4 * 8 and signs.changed < 0.02 * signs.total
    next(op for op in graph.ops if op.kind == "CONV_2D").constant(1)[0] *= -1
    with pytest.raises(check.Mismatch, match=r"model/stem is off by \d+ int8 steps"):
        check.check(source, graph, write(graph))


def test_a_pair_of_versions_that_would_crash_is_refused(monkeypatch):
    monkeypatch.setattr(tf, "__version__", "2.22.0")
    monkeypatch.setattr(np, "__version__", "1.26.4")
    with pytest.raises(ImportError, match="pip install --upgrade numpy"):
        frontend._require_tensorflow()


def test_unsuitable_models():
    import keras

    def one_layer(layer, shape=(4,)):
        return tf.keras.Sequential([layers.Input(shape), layer])

    four_bits = layers.Lambda(lambda x: tf.quantization.fake_quant_with_min_max_args(x, num_bits=4))
    double = one_layer(layers.Dense(1))
    double._set_dtype_policy("float64")
    stateful = tf.keras.Sequential([layers.Input((2, 3), 1), layers.GRU(2, stateful=True)])
    for model, error, message in [
        ("model.h5", ValueError, "must be a tf.keras.Model, not str"),
        (keras.Sequential(), ValueError, "Keras 3.*TF_USE_LEGACY_KERAS=1"),
        (double, ValueError, "policy is float64"),
        (stateful, ValueError, "gru.* changes a variable.*stateful=False"),
        (one_layer(four_bits), ValueError, "use num_bits=8"),
        (one_layer(layers.Lambda(tf.math.bessel_i0e)), RuntimeError, "no op for BesselI0e"),
    ]:
        with pytest.raises(error, match=message):
            lce.convert_keras_model(model)
