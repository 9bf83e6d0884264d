"""Converts Larq models to TFLite files with binary ops.

`frontend` runs TensorFlow's own converter, and is imported only when a model is converted. `passes`
then rewrites the result.
"""

import math
import os
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from larq_compute_engine._graph import Graph
    from larq_compute_engine.converter.frontend.freezing import FrozenModel

__all__ = ["FloatLayerWarning", "convert_keras_model", "convert_saved_model"]

TARGETS = ("arm", "xcore")


class FloatLayerWarning(UserWarning):
    """A layer has a quantizer, but did not become a binary op."""


def is_int8(dtype: Any, argument: str) -> bool:
    """Takes TensorFlow's, NumPy's or the name of either of the two types."""
    name = getattr(dtype, "__name__", None) or getattr(dtype, "name", dtype)
    if not isinstance(name, str) or name not in ("float32", "int8"):
        raise ValueError(f"{argument} must be tf.float32 or tf.int8, not {dtype!r}")
    return name == "int8"


@dataclass(frozen=True)
class Settings:
    input_type: Any
    output_type: Any
    target: str
    default_int8_range: tuple[float, float] | None
    strict: bool

    def __post_init__(self) -> None:
        is_int8(self.input_type, "inference_input_type")
        is_int8(self.output_type, "inference_output_type")
        if self.target not in TARGETS:
            raise ValueError(f"target must be 'arm' or 'xcore', not {self.target!r}")
        if self.default_int8_range is not None and not _is_range(self.default_int8_range):
            raise ValueError(
                "the default int8 range must be a finite minimum and a greater maximum, not "
                f"{self.default_int8_range!r}"
            )


def _is_range(pair: Any) -> bool:
    try:
        low, high = pair
        return bool(-math.inf < low < high < math.inf)
    except (TypeError, ValueError):
        return False


def convert_frozen(model: "FrozenModel", settings: Settings) -> "Graph":
    from larq_compute_engine.converter import passes
    from larq_compute_engine.converter.frontend import layers, stock_converter

    if settings.default_int8_range is not None:
        warnings.warn(
            "tensors that lack an int8 range get the default one, which serves for measuring "
            "speed, but may ruin the model's accuracy",
            stacklevel=3,
        )
    graph = stock_converter.convert(model)
    quantized = layers.quantized_layers(model.graph_def)
    if reasons := passes.optimize(graph, settings.target, settings.default_int8_range, quantized):
        listing = "".join(f"\n  {layer}: {reason}" for layer, reason in reasons.items())
        message = f"these quantized layers get no binary op:{listing}"
        if settings.strict:
            raise ValueError(f"{message}\nChange them, or convert without strict.")
        warnings.warn(message, FloatLayerWarning, stacklevel=3)
    set_boundary_types(graph, settings.input_type, settings.output_type)
    graph.make_names_unique()
    return graph


def set_boundary_types(graph: "Graph", input_type: Any, output_type: Any) -> None:
    from larq_compute_engine.converter.passes import boundaries

    if is_int8(input_type, "inference_input_type"):
        boundaries.make_inputs_int8(graph)
    if is_int8(output_type, "inference_output_type"):
        boundaries.make_outputs_int8(graph)


def convert_keras_model(
    model: Any,
    *,
    inference_input_type: Any = np.float32,
    inference_output_type: Any = np.float32,
    target: str = "arm",
    experimental_default_int8_range: tuple[float, float] | None = None,
    strict: bool = False,
) -> bytes:
    """Convert a Keras 2 model to the contents of a `.tflite` file. An open batch size becomes 1.

    Args:
        model: A `tf.keras.Model` whose input shapes are known.
        inference_input_type: `tf.float32`, or `tf.int8` if the inputs are fake-quantized.
        inference_output_type: The same, for the outputs.
        target: "arm", which suits every CPU, or "xcore".
        experimental_default_int8_range: (min, max) for each tensor that is not fake-quantized.
        strict: Make it an error if a quantized layer gets no binary op.

    Warns:
        FloatLayerWarning: Names each quantized layer that gets no binary op, with the reason.

    Raises:
        ImportError: The `convert` extra is not installed.
        ValueError: The model or an argument is unsuitable.
        RuntimeError: TensorFlow cannot trace or convert the model.
    """
    settings = Settings(
        inference_input_type, inference_output_type, target, experimental_default_int8_range, strict
    )
    from larq_compute_engine._graph import write
    from larq_compute_engine.converter.frontend import freezing

    return write(convert_frozen(freezing.freeze_keras_model(model), settings))


def convert_saved_model(
    saved_model_dir: str | os.PathLike[str],
    *,
    inference_input_type: Any = np.float32,
    inference_output_type: Any = np.float32,
    target: str = "arm",
    experimental_default_int8_range: tuple[float, float] | None = None,
    strict: bool = False,
) -> bytes:
    """As `convert_keras_model`, for a SavedModel's `serving_default` signature.

    The inputs, and the outputs, are in the order of their names.
    """
    settings = Settings(
        inference_input_type, inference_output_type, target, experimental_default_int8_range, strict
    )
    from larq_compute_engine._graph import write
    from larq_compute_engine.converter.frontend import freezing

    return write(convert_frozen(freezing.freeze_saved_model(saved_model_dir), settings))
