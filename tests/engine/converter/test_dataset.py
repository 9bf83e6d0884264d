"""The forms that a representative dataset may take."""

import importlib
from types import SimpleNamespace

import numpy as np
import pytest

A, B = np.arange(10.0).reshape(5, 2), np.arange(15).reshape(5, 3)


@pytest.fixture
def batches(graphs):
    module = importlib.import_module("larq_compute_engine.converter.dataset")

    def run(dataset, count=2, size=1):
        inputs = [graphs.Tensor("a", (size, 2)), graphs.Tensor("b", (size, 3), "uint8")]
        return list(module.batches(dataset, inputs[:count]))

    return run


def rows():
    return ([A[i : i + 1], B[i : i + 1]] for i in range(5))


@pytest.mark.parametrize(
    "dataset",
    [
        [A, B],
        {"b": B, "a": A, "labels": A},
        rows,
        list(rows()),
        SimpleNamespace(input_gen=rows),
        lambda: ({"b": b, "a": a} for a, b in rows()),
        lambda: (("serving_default", {"b": b, "a": a}) for a, b in rows()),
        lambda: zip(A, B, strict=True),
        [(A[:2], B[:2]), (A[2:], B[2:])],
    ],
)
def test_every_form_gives_the_same(batches, dataset):
    a, b = map(np.concatenate, zip(*batches(dataset), strict=True))
    np.testing.assert_array_equal(a, A.astype(np.float32), strict=True)
    np.testing.assert_array_equal(b, B.astype(np.uint8), strict=True)


@pytest.mark.parametrize("dataset", [A, [A], list(A), [A[:1], A[1:]]])
def test_a_fixed_batch_is_filled(batches, dataset):
    found = [batch.tolist() for (batch,) in batches(dataset, count=1, size=2)]
    assert found == A[[[0, 1], [2, 3], [4, 4]]].tolist()


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ([], "is empty"),
        ([A[:0], B[:0]], "is empty"),
        ("samples.npy", "must be an array"),
        (A, r"has 1 arrays, but the model's inputs are \['a', 'b'\]"),
        ({"a": A, "c": B}, "name the arrays after those"),
        ([A, B[:2]], "as many samples for each input"),
        ([A.T, B], r"has shape \(1, 2\), but the representative dataset has \(2, 5\)"),
        ([A.astype(np.uint8), B], "prepare the samples as you do for the model"),
        ([A, B + 250], "input 'b' is uint8"),
        ([A * np.nan, B], "NaN or infinity"),
        ([("train", {"a": A, "b": B})], "only 'serving_default'"),
    ],
)
def test_bad_datasets(batches, dataset, message):
    with pytest.raises(ValueError, match=message):
        batches(dataset)
