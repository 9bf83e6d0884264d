"""An independent engine for binarized neural networks, compatible with Larq Compute Engine."""

import sys

from larq_compute_engine._interpreter import Interpreter
from larq_compute_engine._library import kernel_paths
from larq_compute_engine._library import version as _version
from larq_compute_engine.converter import (
    FloatLayerWarning,
    convert_keras_model,
    convert_saved_model,
    convert_torch_module,
)
from larq_compute_engine.tflite.python import interpreter as testing

__all__ = [
    "FloatLayerWarning",
    "Interpreter",
    "__version__",
    "convert_keras_model",
    "convert_saved_model",
    "convert_torch_module",
    "kernel_paths",
    "testing",
]

__version__: str = _version()

# Upstream has `testing` as an attribute only; this lets it be imported from as well.
sys.modules[f"{__name__}.testing"] = testing
