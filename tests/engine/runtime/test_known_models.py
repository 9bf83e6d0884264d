import numpy as np
import pytest

from tests.known_answers import compare

from . import layer_by_layer
from .tflite_files import MODELS

each_model = pytest.mark.parametrize(
    "name", ["grouped_dilated", "int8", "packed_chain", "residual"]
)


@each_model
def test_gives_the_known_answers(on_every_path, name):
    known = np.load(MODELS / f"{name}.npz")
    for interpreter in on_every_path(MODELS / f"{name}.tflite"):
        error, passed = compare(name, interpreter.predict(known["x"]), known["y"])
        assert passed, f"{interpreter.kernel_path} is off by {error}"


@each_model
def test_each_layer_matches_its_oracle(lce, on_every_path, name):
    path = MODELS / f"{name}.tflite"
    sample = np.load(path.with_suffix(".npz"))["x"][:1]
    for _ in on_every_path(path):
        assert layer_by_layer.check(lce, path, sample) <= layer_by_layer.FLOAT_TOLERANCE
