"""The Python API, which is upstream's."""

import copy
import gc
import importlib
import inspect
import multiprocessing
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from .tflite_files import MODELS, ModelWriter

RESIDUAL = MODELS / "residual.tflite"
X = np.load(MODELS / "residual.npz")["x"]


@pytest.fixture
def residual(lce):
    return lce.Interpreter(RESIDUAL)


@pytest.fixture
def two_by_two(lce):
    """Takes a float and an int8 input; gives their sum, and the first one quantized."""
    writer = ModelWriter()
    a, b = writer.input((1, 3)), writer.input((1, 3), np.int8, (0.5, 2))
    real_b = writer.tensor((1, 3))
    writer.op("DEQUANTIZE", [b], [real_b])
    writer.op("ADD", [a, real_b], [writer.output()])
    writer.op("QUANTIZE", [a], [writer.output(None, np.int8, (0.25, -1))])
    return lce.Interpreter(writer.bytes())


def test_has_upstreams_names_and_signature(lce):
    module = importlib.import_module("larq_compute_engine.tflite.python.interpreter")
    base = importlib.import_module("larq_compute_engine.tflite.python.interpreter_base")
    assert lce.testing is module is importlib.import_module("larq_compute_engine.testing")
    assert lce.Interpreter is module.Interpreter
    assert issubclass(lce.Interpreter, base.InterpreterBase)
    parameters = inspect.signature(lce.Interpreter).parameters
    assert [(name, p.default) for name, p in parameters.items()] == [
        ("flatbuffer_model", inspect.Parameter.empty),
        ("num_threads", 1),
        ("use_reference_bconv", False),
        ("use_indirect_bgemm", False),
        ("use_xnnpack", False),
        ("memory_limit", 4 << 30),
        ("input_shapes", None),
        ("stateful", None),
    ]
    assert parameters["memory_limit"].kind is inspect.Parameter.KEYWORD_ONLY


def test_properties(two_by_two):
    assert two_by_two.input_types == two_by_two.output_types == [np.float32, np.int8]
    assert two_by_two.input_shapes == two_by_two.output_shapes == [(1, 3), (1, 3)]
    assert (two_by_two.input_scales, two_by_two.input_zero_points) == ([None, 0.5], [None, 2])
    assert (two_by_two.output_scales, two_by_two.output_zero_points) == ([None, 0.25], [None, -1])
    with pytest.raises(AttributeError):
        two_by_two.input_shapes = []


def test_several_inputs_and_outputs(two_by_two):
    a, b = np.float32([[1, 2, 3], [4, 5, 6]]), np.int8([[2, 4, 6], [0, 0, 0]])
    for x in ([a, b], zip(a, b, strict=True)):
        total, quantized = two_by_two.predict(x)
        assert total.tolist() == [[1, 3, 5], [3, 4, 5]]
        assert quantized.tolist() == [[3, 7, 11], [15, 19, 23]]
    with pytest.raises(ValueError, match=r"same number of samples, but have \[2, 1\]"):
        two_by_two.predict([a, b[:1]])
    with pytest.raises(RuntimeError, match="quantize it with input_scales"):
        two_by_two.predict([a, a])


def test_every_form_of_input_gives_the_same(residual):
    expected = residual.predict(X)
    strided = np.repeat(X, 2, axis=2)[:, :, ::2]
    for x in ([X], iter(X), ([s] for s in X), np.asfortranarray(X), strided, X.astype(">f8")):
        np.testing.assert_array_equal(residual.predict(x), expected)
    assert residual.predict(X[:0]).shape == (0, 10)


def test_every_form_of_model_gives_the_same(lce, residual, tmp_path):
    path = shutil.copy(RESIDUAL, tmp_path / "mon modèle 1.TFLITE")
    contents = RESIDUAL.read_bytes()
    for source in (path, str(path), contents, bytearray(contents), memoryview(contents)):
        np.testing.assert_array_equal(lce.Interpreter(source).predict(X), residual.predict(X))


def test_anything_that_numpy_can_read_is_an_array(residual):
    class Foreign:
        def __init__(self, values):
            self._values = values

        def __array__(self, dtype=None, copy=None):
            return self._values

    for x in (Foreign(X), [Foreign(X)], {residual.input_names[0]: Foreign(X)}, map(Foreign, X)):
        np.testing.assert_array_equal(residual.predict(x), residual.predict(X))


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        ((X,), ValueError, "this tuple is none of those"),
        (X.tolist(), ValueError, "must be a NumPy array"),
        ([], ValueError, "must be a NumPy array"),
        (X.astype(np.int64), RuntimeError, "must be float32, not int64"),
        (X[0], RuntimeError, "first axis of what you pass counts samples"),
        (X[..., :1], RuntimeError, r"has shape \(1, 20, 20, 3\)"),
        ([X, X], RuntimeError, "has 1 inputs, but got 2"),
    ],
)
def test_bad_input(residual, x, error, message):
    with pytest.raises(error, match=message):
        residual.predict(x)


def test_bad_arguments(lce, tmp_path):
    with pytest.raises(FileNotFoundError):
        lce.Interpreter(tmp_path / "absent.tflite")
    with pytest.raises(RuntimeError, match="Is a directory"):
        lce.Interpreter(tmp_path)
    with pytest.raises(TypeError, match="not NoneType"):
        lce.Interpreter(None)
    with pytest.raises(ValueError, match="choose from 1 to 256"):
        lce.Interpreter(RESIDUAL, num_threads=2**32 + 1)
    with (large := tmp_path / "large.tflite").open("wb") as stream:
        stream.write(RESIDUAL.read_bytes())
        stream.truncate(2**31)
    with pytest.raises(RuntimeError, match=r"large\.tflite: models of 2 GiB"):
        lce.Interpreter(large)
    large.unlink()


def test_a_pickle_holds_the_model_and_the_arguments(lce, tmp_path):
    path = shutil.copy(RESIDUAL, tmp_path / "model.tflite")
    original = lce.Interpreter(path, 2, use_reference_bconv=True, input_shapes=[(2, 20, 20, 3)])
    original.label = "mine"
    expected = original.predict(X[:2])
    pickled = pickle.dumps(original)
    path.unlink()
    for other in (pickle.loads(pickled), copy.copy(original), copy.deepcopy(original)):
        assert (other.kernel_path, other.label) == ("reference", "mine")
        assert other.input_shapes == [(2, 20, 20, 3)]
        np.testing.assert_array_equal(other.predict(X[:2]), expected)


def test_choice_of_kernel_path(lce, monkeypatch):
    assert lce.Interpreter(RESIDUAL).kernel_path == lce.kernel_paths()[-1]
    assert lce.Interpreter(RESIDUAL, use_reference_bconv=True).kernel_path == "reference"
    monkeypatch.setenv("LCE_ISA", " Portable\r")
    assert lce.Interpreter(RESIDUAL).kernel_path == "portable"
    foreign = "avx2" if "neon" in lce.kernel_paths() else "neon"
    for name, reason in ((foreign, "this CPU cannot run"), ("sse9", "is not a kernel path")):
        monkeypatch.setenv("LCE_ISA", name)
        with pytest.raises(RuntimeError, match=f"{reason}.*choose from portable"):
            lce.Interpreter(RESIDUAL)


def test_progress_bar_only_on_request(residual, capsys):
    residual.predict(X)
    assert capsys.readouterr().err == ""
    residual.predict(X, verbose=1)
    assert "8/8" in capsys.readouterr().err


def test_results_outlive_the_interpreter(lce, residual):
    result = lce.Interpreter(RESIDUAL).predict(X[:1])
    gc.collect()
    lce.Interpreter(RESIDUAL).predict(X[1:])
    np.testing.assert_array_equal(result, residual.predict(X[:1]))


def test_python_threads_may_share_one(lce):
    interpreter = lce.Interpreter(RESIDUAL, num_threads=2)
    expected = interpreter.predict(X)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(interpreter.predict, [X] * 40):
            np.testing.assert_array_equal(result, expected)


@pytest.fixture
def many(monkeypatch):
    """Enough samples to be spread over three threads."""
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    return np.random.default_rng(0).normal(size=(25, *X.shape[1:])).astype(np.float32)


def test_many_samples_are_spread_over_threads(lce, residual, many):
    interpreter = lce.Interpreter(RESIDUAL, num_threads=3)
    np.testing.assert_array_equal(interpreter.predict(many), residual.predict(many))
    assert len(interpreter._replicas) == 3
    with pytest.raises(RuntimeError, match="has shape"):
        interpreter.predict(many[:, 1:])


def test_the_file_is_read_only_once(lce, residual, many, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(RESIDUAL.read_bytes())
    interpreter = lce.Interpreter(path, num_threads=3)
    path.write_bytes((MODELS / "packed_chain.tflite").read_bytes())
    expected = residual.predict(many)
    np.testing.assert_array_equal(interpreter.predict(many), expected)
    assert len(interpreter._replicas) == 3
    assert interpreter.tensor_names == residual.tensor_names
    last = interpreter.tensor_names[-1]
    np.testing.assert_array_equal(interpreter.predict_tensors(many, last)[last], expected)


def test_the_caller_sets_the_memory_limit(lce, many):
    writer = ModelWriter()
    absurd = writer.op("RELU", [writer.input((1, 2**15, 2**15))], [writer.output()]).bytes()
    with pytest.raises(RuntimeError, match=r"over the limit of 4294967296; .* raise memory_limit"):
        lce.Interpreter(absurd)
    with pytest.raises(RuntimeError, match="over the limit of 1000;"):
        lce.Interpreter(RESIDUAL, memory_limit=1000)
    with pytest.raises(ValueError, match="positive number of bytes"):
        lce.Interpreter(RESIDUAL, memory_limit=0)

    writer = ModelWriter()
    model = writer.op("RELU", [writer.input((1, 2**14))], [writer.output()]).bytes()
    tight = lce.Interpreter(model, num_threads=3, memory_limit=200_000)
    assert tight.predict(np.ones((25, 2**14))).all()
    assert not tight._replicas  # They would not fit beside it.


def test_dropped_interpreters_leave_no_threads(lce):
    gc.collect()
    before = psutil.Process().num_threads()
    for _ in range(100):
        lce.Interpreter(RESIDUAL, num_threads=3).predict(X[:1])
    assert psutil.Process().num_threads() <= before + 2  # The last may not have quite gone.


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_survives_fork(lce):
    interpreters = [lce.Interpreter(RESIDUAL, num_threads=3) for _ in range(2)]
    expected = interpreters[0].predict(X)

    def use_one_and_drop_both():
        np.testing.assert_array_equal(interpreters[0].predict(X), expected)
        interpreters.clear()

    child = multiprocessing.get_context("fork").Process(target=use_one_and_drop_both)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_missing_library_names_the_remedy(tmp_path):
    environment = {"LCE_LIBRARY": str(tmp_path / "absent.so")}
    command = [sys.executable, "-Bc", "import larq_compute_engine"]
    result = subprocess.run(
        command, cwd=MODELS.parent.parent, env=environment, capture_output=True, text=True
    )
    assert "ImportError: cannot load the engine's library" in result.stderr
    assert "Reinstall lce-engine" in result.stderr
