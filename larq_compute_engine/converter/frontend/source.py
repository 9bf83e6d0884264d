"""Presents a frozen TensorFlow model to the rest of the converter."""

import warnings
from functools import partial

from larq_compute_engine.converter.frontend import layers, stock_converter
from larq_compute_engine.converter.frontend.freezing import FrozenModel
from larq_compute_engine.converter.frontend.guided import GuidedSource
from larq_compute_engine.converter.sources import Source


def source_of(model: FrozenModel) -> Source:
    if model.is_widened:
        warnings.warn(
            "the model computes in half precision, and is converted as float32; the results are "
            "those of the same weights in a float32 model",
            stacklevel=3,
        )
    graph, quantized = (
        partial(stock_converter.convert, model),
        layers.quantized_layers(model.graph_def),
    )
    return Source(model.ports, graph, quantized, partial(GuidedSource, model), layers.readable)
