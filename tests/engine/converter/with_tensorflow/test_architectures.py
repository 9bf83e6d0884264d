"""The kinds of network that people deploy convert, in float and in int8, for the engine alone."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from architectures import ARCHITECTURES, build
from keras_models import STRICT, samples

import larq_compute_engine as lce
from larq_compute_engine._graph import write
from larq_compute_engine.converter import check, convert_source
from larq_compute_engine.converter.frontend import freezing
from larq_compute_engine.converter.frontend.source import source_of


@pytest.mark.filterwarnings("error:the engine cannot run")
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_architecture(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    model = build(name)
    source, (x,) = source_of(freezing.freeze_keras_model(model)), samples(model, 3)
    batches = [[sample[np.newaxis]] for sample in x]

    graph = convert_source(source, STRICT)
    check.check(source, graph, write(graph), batches)
    expected = np.concatenate([model(*batch) for batch in batches])
    errors = np.abs(lce.Interpreter(write(graph)).predict(x) - expected).reshape(3, -1).max(axis=1)
    assert np.median(errors) <= 1e-4 * np.abs(expected).max()

    graph = convert_source(source, replace(STRICT, dataset=x))
    signs = check.check(source, graph, write(graph), batches).int8_signs
    assert signs.changed <= 0.01 * signs.total
    layers = [op for op in graph.ops if "CONV" in op.kind or op.kind == "FULLY_CONNECTED"]
    assert {op.output.type for op in layers} == {"int8"}
