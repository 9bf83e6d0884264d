"""The models that are derived for OpenVINO. OpenVINO itself is too large to install for a test."""

import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from benchmarks.engine import ROOT, engines
from tests.engine.runtime.tflite_files import MODELS


@pytest.fixture
def ours(engine_build):
    return engines.checkout_engine(engine_build)


def derive(ours, module, name, target):
    command = [sys.executable, "-m", f"benchmarks.engine.{module}", MODELS / f"{name}.tflite"]
    return subprocess.check_output([*command, target], env=ours.environment(), text=True)


def convolve(layer):
    signs, filters = np.where(layer["input"] < 0, -1, 1), layer["filters"]
    strides, dilations = layer["strides"], layer["dilations"]
    spans = (np.array(layer["sums"].shape[1:3]) - 1) * strides + 1
    padding = np.maximum(
        spans + (np.array(filters.shape[1:3]) - 1) * dilations - signs.shape[1:3], 0
    )
    amounts = [(0, 0), *((it // 2, it - it // 2) for it in padding), (0, 0)]
    padded = np.pad(signs, amounts, constant_values=layer["pad_value"])
    return sum(
        padded[:, y * dilations[0] :, x * dilations[1] :][
            :, : spans[0] : strides[0], : spans[1] : strides[1]
        ]
        @ filters[:, y, x].T
        for y, x in np.ndindex(*filters.shape[1:3])
    )


@pytest.mark.parametrize("name", ["residual", "packed_chain", "grouped_dilated", "int8"])
def test_each_binary_layer_is_described_with_its_bare_sums(ours, tmp_path, name):
    count = int(derive(ours, "binary_layers", name, tmp_path))
    assert count == len(list(tmp_path.glob("layer-*.npz"))) > 0
    macs = 0
    for file in tmp_path.glob("layer-*.npz"):
        with np.load(file) as layer:
            np.testing.assert_array_equal(layer["sums"], convolve(layer))
            macs += layer["sums"].size * layer["filters"][0].size
    assert ours.count_macs(tmp_path / "layers.tflite") == (macs, 0)
    assert (macs == ours.count_macs(MODELS / f"{name}.tflite")[0]) == (name != "grouped_dilated")


@pytest.mark.parametrize("name", ["residual", "packed_chain", "grouped_dilated"])
def test_the_float_twin_does_the_same_work_with_builtin_ops(ours, tmp_path, name):
    twin = tmp_path / "twin.tflite"
    derive(ours, "float_twin", name, twin)
    assert ours.count_macs(twin) == (0, sum(ours.count_macs(MODELS / f"{name}.tflite")))
    assert not ours.merges_binary_ops(MODELS / f"{name}.tflite")
    litert = Interpreter(str(twin))
    litert.allocate_tensors()
    with np.load(MODELS / f"{name}.npz") as known:
        assert list(litert.get_output_details()[0]["shape"][1:]) == list(known["y"].shape[1:])


def test_an_int8_model_has_no_float_twin(ours, tmp_path):
    derive(ours, "float_twin", "int8", tmp_path / "twin.tflite")
    assert not (tmp_path / "twin.tflite").exists()


def test_the_package_that_sends_telemetry_is_not_installed():
    lock = (ROOT / "requirements" / "openvino.txt").read_text()
    assert "\nopenvino==" in lock and "\nopenvino-telemetry" not in lock
