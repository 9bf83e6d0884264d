"""`lce`, and the package's names, as far as they need no TensorFlow."""

import importlib
import inspect
import json
import subprocess
import sys

import numpy as np
import pytest

from tests.engine.runtime.test_low_bit_ops import convolution
from tests.engine.runtime.tflite_files import MODELS

from . import test_low_bit as low_bit


@pytest.fixture
def command(lce, capsys, monkeypatch):
    monkeypatch.setattr("os.environ", dict(importlib.import_module("os").environ))

    def run(*arguments):
        code = importlib.import_module("larq_compute_engine._cli").main(list(map(str, arguments)))
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def without_tensorflow(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)


def test_upstreams_names_and_signatures(lce):
    module = importlib.import_module("larq_compute_engine.mlir.python.converter")
    for name, first in (
        ("convert_keras_model", "model"),
        ("convert_saved_model", "saved_model_dir"),
    ):
        assert getattr(module, name) is getattr(lce, name)
        parameters = inspect.signature(getattr(lce, name)).parameters
        assert [(name, p.default) for name, p in parameters.items()] == [
            (first, inspect.Parameter.empty),
            ("inference_input_type", np.float32),
            ("inference_output_type", np.float32),
            ("target", "arm"),
            ("experimental_default_int8_range", None),
            ("strict", False),
            ("representative_dataset", None),
            ("input_shapes", None),
        ]


def test_importing_brings_in_nothing_heavy(engine_build, tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('imported')")
    script = (
        "import larq_compute_engine.mlir.python.converter, larq_compute_engine.mlir.python.util"
    )
    environment = {"LCE_LIBRARY": str(engine_build / "liblce.so"), "PYTHONPATH": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-Bc", script], cwd=MODELS.parent.parent, env=environment, check=True
    )


def test_a_missing_extra_is_named(lce, command, without_tensorflow, tmp_path):
    with pytest.raises(ImportError, match=r"pip install 'lce-engine\[convert\]'"):
        lce.convert_keras_model(None)
    (tmp_path / "model.h5").touch()
    code, _, error = command("convert", tmp_path / "model.h5")
    assert (code, error.count("\n")) == (1, 1)
    assert "pip install 'lce-engine[convert]'" in error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "x86"}, "'arm', 'lce' or 'xcore'"),
        ({"inference_output_type": np.float16}, "inference_output_type must be"),
        ({"experimental_default_int8_range": (3, -3)}, "a greater maximum"),
        ({"experimental_default_int8_range": 3}, "a greater maximum"),
        ({"experimental_default_int8_range": (0, 1), "representative_dataset": []}, "leave out"),
        ({"input_shapes": (1, 8, 8, 3)}, "a list or a dict of shapes"),
        ({"input_shapes": {"x": (0, 2)}}, "sizes are positive"),
    ],
)
def test_bad_arguments_are_refused_before_tensorflow_loads(
    lce, without_tensorflow, arguments, message
):
    with pytest.raises(ValueError, match=message):
        lce.convert_saved_model("anywhere", **arguments)


def test_bad_paths_are_refused_before_tensorflow_loads(command, without_tensorflow, tmp_path):
    (model := tmp_path / "model.tflite").write_text("precious")
    assert "absent.h5: No such file" in command("convert", tmp_path / "absent.h5")[2]
    assert "nowhere: No such file" in command("convert", model, "-o", tmp_path / "nowhere/a")[2]
    assert "is the model to convert" in command("convert", model, "-o", model)[2]
    assert "numpy.save" in command("convert", model, "--calibrate", model)[2]
    assert "a.npy: No such file" in command("convert", model, "--calibrate", tmp_path / "a.npy")[2]
    assert "not a TFLite model" in command("inspect", model)[2]
    assert "Is a directory" in command("inspect", tmp_path)[2]


def test_inspect_shows_the_bits_of_each_layer(command, net, tmp_path):
    x = net.input(4, 4, 40)
    signs = net.sign(x)
    layers = [
        net.conv(x, low_bit.weights(net, 3, 16, 3, 3, 40), name="packed"),
        net.conv(low_bit.dorefa(net, x), low_bit.weights(net, 3, 8, 3, 3, 40), name="sum"),
        net.conv(low_bit.dorefa(net, x, 4), low_bit.weights(net, 8, 8, 3, 3, 40), name="own"),
        net.op("BATCH_MATMUL", signs, signs, shape=(1, 4, 4, 4), adj_y=True, name="product"),
    ]
    net.convert(*layers, target="lce", quantized_layers=["packed"])
    (model := tmp_path / "model.tflite").write_bytes(net.file)
    rows = [x for x in json.loads(command("inspect", model, "--json")[1])["layers"] if x["macs"]]
    assert [(x["name"], x["input_bits"], x["weight_bits"], x["macs"]) for x in rows] == [
        ("packed", 32, 2, 4 * 16 * 360),
        *((f"sum/term{number}", 2, 2, 4 * 8 * 360) for number in range(1, 7)),
        ("own", 4, 3, 4 * 8 * 360),
        ("product", 1, 1, 64 * 40),
    ]
    assert [x["bytes"] > 0 for x in rows[1:7]] == [True] * 2 + [False] * 4


def test_inspect_lists_an_op_of_a_later_format(command, tmp_path):
    (model := tmp_path / "model.tflite").write_bytes(convolution(version=2, groups=0).bytes())
    (layer,) = json.loads(command("inspect", model, "--json")[1])["layers"]
    assert (layer["engine"], layer["weight_bits"]) == ("none", None)


def test_inspect(command, net, tmp_path):
    stem = net.conv(net.input(8, 8, 3), net.eighths(40, 3, 3, 3), name="stem\x1b[2J")
    net.convert(net.op("ADD_N", *[net.conv(net.sign(stem), 16, name="block")] * 2))
    (model := tmp_path / "mon modèle.tflite").write_bytes(net.file)
    code, text, _ = command("inspect", model)
    assert code == 0
    assert [" ".join(line.split()) for line in text.splitlines()] == [
        "Layer Op Precision Bits Output Size MACs Engine",
        r"stem\x1b[2J CONV_2D float32 32/32 1x6x6x40 4.5 kB 38.9 k lce",
        "sign LceQuantize binary 1x6x6x2 lce",
        "block LceBconv2d binary 1/1 1x4x4x16 1.3 kB 92.2 k lce",
        "add_n ADD_N float32 1x4x4x16 litert",
        "",
        f"4 ops in {len(net.file) / 1000:.1f} kB",
        "float32: 4.5 kB of constants, 38.9 kMACs",
        "binary: 1.3 kB of constants, 92.2 kMACs",
        "The ops marked litert run only from Python, after: pip install 'lce-engine[litert]'",
    ]
    report = json.loads(command("inspect", model, "--json")[1])
    assert (report["version"], report["layers"][2]["macs"]) == (1, 4 * 4 * 16 * 9 * 40)
