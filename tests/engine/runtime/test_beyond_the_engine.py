"""Intermediate tensors, and models that the engine shares with LiteRT."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from . import oracles
from .tflite_files import MODELS, ModelWriter, options

X = np.random.default_rng(0).normal(size=(3, 40)).astype(np.float32)
STEPS = (1 / 32, 3)


def mixed():
    """Goes to LiteRT and back twice, and has an input, a constant and an int64 as outputs."""
    writer = ModelWriter()
    x = writer.input((1, 40))
    doubled, signs, total = (writer.tensor((1, 40)) for _ in range(3))
    packed, stored = writer.tensor((1, 2), np.int32), writer.tensor((1, 40), np.int8, STEPS)
    writer.op("ADD_N", [x, x], [doubled])
    writer.op("LceQuantize", [doubled], [packed]).op("LceDequantize", [packed], [signs])
    writer.op("ADD", [signs, x], [total]).op("QUANTIZE", [signs], [stored])
    operands = [stored, stored, writer.constant(np.int32([0, 0]))]
    writer.op("DYNAMIC_UPDATE_SLICE", operands, [writer.output((1, 40), np.int8, STEPS)])
    settings = options("ArgMax", outputType=4)
    writer.op(
        "ARG_MAX", [total, writer.constant(np.int32(1))], [writer.output((1,), np.int64)], settings
    )
    writer.op("ABS", [doubled], [writer.output((1, 40))])
    writer.graph.outputs += [x, writer.constant(np.float32([7]))]
    return writer


@pytest.mark.parametrize("reference", [False, True])
def test_litert_runs_what_the_engine_lacks(lce, reference):
    interpreter = lce.Interpreter(mixed().bytes(), num_threads=2, use_reference_bconv=reference)
    assert interpreter.kernel_path == ("reference" if reference else lce.kernel_paths()[-1])
    assert interpreter.output_types[:2] == [np.int8, np.int64]
    assert (interpreter.output_scales[0], interpreter.output_zero_points[0]) == STEPS
    signs = np.sign(X)
    expected = [32 * signs + 3, (signs + X).argmax(axis=1), np.abs(2 * X), X, [7] * 3]
    with ThreadPoolExecutor(3) as pool:
        for results in pool.map(interpreter.predict, [X, np.asfortranarray(X, np.float64)] * 10):
            for actual, right in zip(results, expected, strict=True):
                np.testing.assert_array_equal(actual, right)
    with pytest.raises(RuntimeError, match=r"has shape \(1, 40\)"):
        interpreter.predict(X[:, :3])


def test_shapes_that_depend_on_the_data_stay_with_litert(lce):
    writer = ModelWriter()
    found, doubled = writer.tensor((1, 2), np.int64), writer.output((1, 2))
    real = writer.tensor((1, 2))
    writer.op("WHERE", [writer.input((1, 4), bool)], [found]).op("CAST", [found], [real])
    writer.op("ADD", [real, real], [doubled])
    for index in (found, real, doubled):
        writer.graph.tensors[index].shapeSignature = [-1, 2]
    result = lce.Interpreter(writer.bytes()).predict(np.array([[0, 1, 0, 1]], bool))
    assert result.tolist() == [[0, 2], [0, 6]]


def test_without_litert_the_error_names_the_ops_and_the_extra(lce, without_litert):
    message = (
        r"To run ADD_N, DYNAMIC_UPDATE_SLICE on LiteRT instead: pip install 'lce-engine\[litert\]'"
    )
    with pytest.raises(RuntimeError, match=message):
        lce.Interpreter(mixed().bytes())


def test_what_litert_lacks_too(lce):
    writer = mixed()
    writer.op("FlexErf", [0], [writer.output((1, 40))])
    with pytest.raises(RuntimeError, match="custom op 'FlexErf'; replace those layers"):
        lce.Interpreter(writer.bytes())
    writer = ModelWriter()
    writer.op("ADD_N", [writer.input((1,), bool)], [writer.output((1,), bool)])
    with pytest.raises(RuntimeError, match=r"lacks: ADD_N.*LiteRT cannot help"):
        lce.Interpreter(writer.bytes())


def test_intermediate_tensors(lce):
    interpreter = lce.Interpreter(mixed().bytes())
    tensors = interpreter.predict_tensors(X)
    assert list(tensors) == interpreter.tensor_names
    np.testing.assert_array_equal(tensors["t4"], oracles.quantize(X))
    assert interpreter.predict_tensors(X, "t1")["t1"].tolist() == (2 * X).tolist()
    assert interpreter.predict_tensors(X, []) == {}
    with pytest.raises(ValueError, match="no tensor named 't44'; did you mean 't4'"):
        interpreter.predict_tensors(X, ["t1", "t44"])


def test_tensors_that_fusion_hides_are_returned(lce, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    interpreter = lce.Interpreter(shutil.copy(MODELS / "residual.tflite", "model.tflite"))
    os.chdir(MODELS)
    x = np.load(MODELS / "residual.npz")["x"]
    together = interpreter.predict_tensors(x)
    np.testing.assert_array_equal(together[interpreter.tensor_names[-1]], interpreter.predict(x))
    for name, values in together.items():
        np.testing.assert_array_equal(interpreter.predict_tensors(x, [name])[name], values)


def sparse_constant(writer, values):
    """Each row lists the columns that are not zero."""
    index = writer.constant(values[values != 0])
    ends, columns = np.cumsum([0, *np.count_nonzero(values, axis=1)]), np.nonzero(values)[1]
    segments, indices = schema.Uint16VectorT(ends.tolist()), schema.Uint8VectorT(columns.tolist())
    rows = schema.DimensionMetadataT(denseSize=len(values))
    axes = [rows, schema.DimensionMetadataT(1, 0, 2, segments, 3, indices)]
    writer.graph.tensors[index].shape = values.shape
    writer.graph.tensors[index].sparsity = schema.SparsityParametersT([0, 1], None, axes)
    return index


def compressed_layer(form):
    """A dense layer and its weights. It reads 0 and 1, which LiteRT rounds to int8 exactly."""
    random, writer = np.random.default_rng(0), ModelWriter()
    integers = random.integers(-8, 8, (6, 64)) * (random.random((6, 64)) < 0.3)
    scales = 2.0 ** random.integers(-2, 2, (6, 2))
    values = (integers * scales.repeat(32, axis=1)).astype(np.float32)
    writer.tensor((1,))  # So that the tensors' numbers change when the model is split.
    x, packed, signs = (
        writer.input((1, 64)),
        writer.tensor((1, 2), np.int32),
        writer.tensor((1, 64)),
    )
    writer.op("LceQuantize", [x], [packed]).op("LceDequantize", [packed], [signs])
    writer.op("RELU", [signs], [bits := writer.tensor((1, 64))])
    if form == "blockwise":
        nibbles = (integers & 15).astype(np.uint8)
        weights = writer.constant(nibbles[:, ::2] | nibbles[:, 1::2] << 4)
        blocks = schema.BlockwiseQuantizationT(writer.constant(scales.astype(np.float16)), -1, 32)
        tensor = writer.graph.tensors[weights]
        tensor.shape, tensor.type = values.shape, schema.TensorType.INT4
        tensor.quantization = schema.QuantizationParametersT(detailsType=2, details=blocks)
    else:
        weights = sparse_constant(writer, values)
    if form == "densified":
        writer.op("DENSIFY", [weights], [weights := writer.tensor(values.shape)])
    operands = [bits, weights, writer.constant(np.zeros(6, np.float32))]
    writer.op("FULLY_CONNECTED", operands, [writer.output((1, 6))], options("FullyConnected"))
    return writer.bytes(), values


@pytest.mark.parametrize("form", ["sparse", "densified", "blockwise"])
def test_compressed_weights_stay_with_litert(lce, form, tmp_path, capsys, monkeypatch):
    from larq_compute_engine._cli import main

    model, weights = compressed_layer(form)
    x = np.random.default_rng(1).normal(size=(3, 64))
    np.testing.assert_allclose(lce.Interpreter(model).predict(x), (x > 0) @ weights.T, atol=1e-4)

    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(RuntimeError, match="on LiteRT instead"):
        lce.Interpreter(model)
    (tmp_path / "model.tflite").write_bytes(model)
    assert main(["inspect", "--json", str(tmp_path / "model.tflite")]) == 0
    layers = json.loads(capsys.readouterr().out)["layers"]
    assert [layer["engine"] for layer in layers[:4]] == ["lce", "lce", "lce", "litert"]
    assert layers[-1]["macs"] == weights.size
