"""Changes the inputs and outputs of a converted model. Neither function needs TensorFlow."""

from typing import Any

import numpy as np

from larq_compute_engine._graph import read, write
from larq_compute_engine.converter import set_boundary_types
from larq_compute_engine.converter.passes.boundaries import make_outputs_packed

__all__ = ["modify_integer_quantized_model_io_type", "strip_lcedequantize_ops"]


def strip_lcedequantize_ops(model: bytes) -> bytes:
    """Leave each binarized output packed as int32. It is a ValueError if there is none."""
    graph = read(bytes(model))
    make_outputs_packed(graph)
    return write(graph)


def modify_integer_quantized_model_io_type(
    model: bytes, inference_input_type: Any = np.float32, inference_output_type: Any = np.float32
) -> bytes:
    """Make the float inputs, outputs or both int8. It is a ValueError if one has no int8 range."""
    graph = read(bytes(model))
    set_boundary_types(graph, inference_input_type, inference_output_type)
    return write(graph)
