"""`lce convert` and convert_saved_model, on each form that Keras saves."""

import re
import zipfile

import larq
import numpy as np
import pytest
import tensorflow as tf
from keras_models import BINARY, assert_same_outputs, kinds, layers, randomized, samples, sequence
from larq.layers import QuantConv2D, QuantDense

import larq_compute_engine as lce
from larq_compute_engine._cli import main
from larq_compute_engine._graph import read
from larq_compute_engine.mlir.python.util import strip_lcedequantize_ops


@pytest.fixture(scope="module")
def model():
    return sequence(
        (7, 7, 3),
        QuantConv2D(64, 3, kernel_quantizer="ste_sign", name="stem"),
        QuantConv2D(32, 3, groups=2, padding="same", pad_values=1.0, **BINARY),
        layers.BatchNormalization(),
        layers.Flatten(),
        QuantDense(5, **BINARY),
    )


@pytest.mark.parametrize(
    ("name", "renamed"),
    [("a.h5", "mon modèle.H5"), ("a.keras", "mon modèle.keras"), ("a", "mon modèle")],
)
def test_convert(model, tmp_path, capsys, name, renamed):
    model.save(tmp_path / name)
    path, output = (tmp_path / name).rename(tmp_path / renamed), tmp_path / "mon modèle.tflite"
    assert main(["convert", str(path)]) == 0
    printed = capsys.readouterr()
    assert "matches the source at 2 quantizers" in printed.out
    assert "forgives 0 of 4,800 signs" in printed.out
    assert "off the source's" not in printed.err
    assert "warning: these quantized layers get no binary op:\n  model/stem: its" in printed.err
    assert kinds(output.read_bytes()).count("LceBconv2d") == 2
    assert_same_outputs(model, output.read_bytes())
    if path.is_dir():
        with pytest.warns(lce.FloatLayerWarning, match="model/stem"):
            assert lce.convert_saved_model(path) == output.read_bytes()


def test_sums_that_tie_at_zero_are_counted_and_draw_a_warning(tmp_path, capsys):
    scaled = BINARY | {"kernel_quantizer": "magnitude_aware_sign", "use_bias": False}
    first, second = QuantConv2D(32, 3, **scaled), QuantConv2D(8, 3, name="second", **BINARY)
    sequence((12, 12, 32), first, second).save(tmp_path / "ties.h5")
    assert main(["convert", str(tmp_path / "ties.h5")]) == 0
    printed = capsys.readouterr()
    assert int(re.search(r"forgives (\d+) of 15,616 signs", printed.out)[1]) > 20
    assert float(re.search(r"End to end, the outputs differ by (\S+)", printed.out)[1]) > 0.05
    assert re.search(r"warning: the outputs are up to .*% off .* at model/second/", printed.err)


def test_rare_ties_are_not_blamed_on_the_layer(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("larq_compute_engine.converter.check._MANY_TIES", 0.5)
    scaled = BINARY | {"kernel_quantizer": "magnitude_aware_sign", "use_bias": False}
    parts = QuantConv2D(32, 3, **scaled), QuantConv2D(8, 3, **BINARY)
    sequence((12, 12, 32), *parts).save(tmp_path / "ties.h5")
    assert main(["convert", str(tmp_path / "ties.h5")]) == 0
    warning = capsys.readouterr().err
    assert "a few ties fall the other way" in warning and "batch norm" not in warning


def test_one_int8_tensor_does_not_silence_that_warning(tmp_path, capsys):
    scaled = BINARY | {"kernel_quantizer": "magnitude_aware_sign", "use_bias": False}
    model = sequence(
        (12, 12, 32),
        layers.Lambda(lambda x: tf.quantization.fake_quant_with_min_max_args(x)),
        QuantConv2D(32, 3, **scaled),
        QuantConv2D(8, 3, name="second", **BINARY),
        layers.Rescaling(1, offset=1000),
    )
    model.save(tmp_path / "ties.h5")
    assert main(["convert", str(tmp_path / "ties.h5")]) == 0
    printed = capsys.readouterr()
    assert "Each int8 op matches" in printed.out
    assert float(re.search(r"End to end, the outputs differ by (\S+)", printed.out)[1]) < 0.05
    assert "ties fall the other way, most often at model/second/" in printed.err


@pytest.mark.parametrize("name", ["a.h5", "a.keras"])
def test_functions_that_only_training_needs_may_be_unknown(tmp_path, name):
    def blur(shape, dtype=None):
        return tf.ones(shape, dtype) / 9

    def halve(weights):
        return weights / 2

    model = sequence(
        (7, 7, 3),
        layers.DepthwiseConv2D(3, depthwise_initializer=blur, trainable=False),
        QuantConv2D(4, 3, kernel_constraint=halve, kernel_regularizer=tf.norm, **BINARY),
    )
    model.save(tmp_path / name)
    assert main(["convert", str(tmp_path / name)]) == 0
    assert_same_outputs(model, (tmp_path / "a.tflite").read_bytes())


def test_calibrate(model, tmp_path, capsys):
    model.save(tmp_path / "model.h5")
    np.savez(tmp_path / "mes données.npz", samples(model)[0])
    arguments = ["--calibrate", str(tmp_path / "mes données.npz"), "--input-type", "int8"]
    assert main(["convert", str(tmp_path / "model.h5"), *arguments]) == 0
    assert "Each int8 op matches its float form" in capsys.readouterr().out
    stem = read((tmp_path / "model.tflite").read_bytes()).ops[0]
    assert (stem.kind, stem.output.type) == ("CONV_2D", "int8")


def test_the_check_reads_every_sample(tmp_path, capsys):
    model = sequence((4,), layers.Dense(3, use_bias=False))
    model.save(tmp_path / "model.h5")
    (x,) = samples(model, 12)
    x[-1] *= 1e-4  # Int8 rounds all of it to zero.
    np.save(tmp_path / "x.npy", x)
    assert (
        main(["convert", str(tmp_path / "model.h5"), "--calibrate", str(tmp_path / "x.npy")]) == 0
    )
    assert "up to 100% off" in capsys.readouterr().err


def test_both_forms_have_the_keras_names_through_every_pass(tmp_path):
    z, a = layers.Input((4, 4, 8), name="Zebra"), layers.Input((5,), name="ant")
    bits = larq.quantizers.SteSign(name="yak")(layers.Conv2D(3, 1)(z))
    model = randomized(tf.keras.Model([z, a], [bits, layers.Dense(2, name="Bee")(a)]))
    model.save(tmp_path)
    x = dict(zip(model.input_names, samples(model), strict=True))
    options = {"representative_dataset": x, "inference_input_type": tf.int8}
    for file in (
        lce.convert_keras_model(model, **options),
        lce.convert_saved_model(tmp_path, **options),
    ):
        graph = read(strip_lcedequantize_ops(file))
        keys = *graph.input_keys, *graph.output_keys
        found = {key: x.shape for key, x in zip(keys, graph.inputs + graph.outputs, strict=True)}
        assert found == {"Zebra": (1, 4, 4, 8), "ant": (1, 5), "yak": (1, 4, 4, 1), "Bee": (1, 2)}


def test_failures_say_why_and_keep_the_old_output(model, tmp_path, capsys):
    model.save(tmp_path / "whole.h5")
    model.save_weights(tmp_path / "weights.h5")
    (tmp_path / "cut.h5").write_bytes((tmp_path / "whole.h5").read_bytes()[:2000])
    (tmp_path / "notes.h5").write_text("hello")
    with zipfile.ZipFile(tmp_path / "new.keras", "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "3.4.0"}')
    sequence((2,), type("Mine", (layers.Dense,), {})(2)).save(tmp_path / "custom.h5")
    tf.saved_model.save(tf.Module(), str(tmp_path / "unsigned"))
    (output := tmp_path / "out.tflite").write_text("precious")
    for name, message in {
        "whole.h5": "convert without strict",
        "weights.h5": "does not hold a whole Keras model",
        "cut.h5": "is damaged",
        "notes.h5": "is not a .h5 file",
        "new.keras": "saved by Keras 3.4.0",
        "custom.h5": "name their module with --import",
        "unsigned": "save it with 'serving_default'",
        ".": "is not a SavedModel",
    }.items():
        assert main(["convert", str(tmp_path / name), "-o", str(output), "--strict"]) == 1
        assert message in capsys.readouterr().err
    assert output.read_text() == "precious"
