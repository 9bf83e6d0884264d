"""`lce convert` and convert_saved_model, on each form that Keras saves."""

import zipfile

import pytest
import tensorflow as tf
from keras_models import BINARY, assert_same_outputs, kinds, layers, sequence
from larq.layers import QuantConv2D, QuantDense

import larq_compute_engine as lce
from larq_compute_engine._cli import main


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
    assert "warning: these quantized layers get no binary op:\n  model/stem: its" in printed.err
    assert kinds(output.read_bytes()).count("LceBconv2d") == 2
    assert_same_outputs(model, output.read_bytes())
    if path.is_dir():
        with pytest.warns(lce.FloatLayerWarning, match="model/stem"):
            assert lce.convert_saved_model(path) == output.read_bytes()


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
