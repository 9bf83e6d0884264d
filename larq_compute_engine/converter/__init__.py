"""Converts models of Keras, PyTorch, ONNX and TFLite to TFLite files with binary ops.

`frontend`, `from_onnx` or `from_tflite` gives a graph of float ops, and is imported only when a
model is converted. `passes` then rewrites that.
"""

import math
import numbers
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from larq_compute_engine._graph import Graph
    from larq_compute_engine.converter.sources import Source

__all__ = [
    "FloatLayerWarning",
    "convert_keras_model",
    "convert_saved_model",
    "convert_torch_module",
]

TARGETS = ("arm", "lce", "xcore")

Shapes = Sequence[Sequence[int | None]] | Mapping[str, Sequence[int | None]] | None
"""For each input in order, or for some by name. None and -1 leave an axis open."""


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
    dataset: Any = None
    input_shapes: Shapes = None

    def __post_init__(self) -> None:
        is_int8(self.input_type, "inference_input_type")
        is_int8(self.output_type, "inference_output_type")
        if self.target not in TARGETS:
            raise ValueError(f"target must be 'arm', 'lce' or 'xcore', not {self.target!r}")
        if self.default_int8_range is not None and not _is_range(self.default_int8_range):
            raise ValueError(
                "the default int8 range must be a finite minimum and a greater maximum, not "
                f"{self.default_int8_range!r}"
            )
        if self.default_int8_range is not None and self.dataset is not None:
            raise ValueError(
                "a representative dataset gives every tensor a range; leave out the default range"
            )
        if self.input_shapes is not None and not _are_shapes(self.input_shapes):
            raise ValueError(
                "input_shapes must be a list or a dict of shapes, whose sizes are positive or "
                f"None, such as [(1, None, None, 3)]; not {self.input_shapes!r}"
            )


def _are_shapes(shapes: Any) -> bool:
    def is_size(size: Any) -> bool:
        return size is None or (
            isinstance(size, numbers.Integral) and (int(size) > 0 or size == -1)
        )

    try:
        each = shapes.values() if isinstance(shapes, Mapping) else shapes[:]
        return all(is_size(size) for shape in each for size in shape)
    except (TypeError, ValueError):
        return False


def _is_range(pair: Any) -> bool:
    try:
        low, high = pair
        return bool(-math.inf < low < high < math.inf)
    except (TypeError, ValueError):
        return False


def convert_source(source: "Source", settings: Settings) -> "Graph":
    from larq_compute_engine.converter import dataset, passes, running
    from larq_compute_engine.converter.passes.post_training import quantize_after_training

    batches = None if settings.dataset is None else dataset.batches(settings.dataset, source.ports)
    if source.zero_cost > 1:
        warnings.warn(
            "the sign of 0 is 0, and some signs may be given a zero, so their layers count two "
            "planes of bits. With zero_is_positive (--zero-is-positive), 0 gives +1, and they "
            f"would have {1 / source.zero_cost:.0%} of the binary work",
            stacklevel=3,
        )
    if settings.default_int8_range is not None:
        warnings.warn(
            "tensors that lack an int8 range get the default one, which serves for measuring "
            "speed, but may ruin the model's accuracy",
            stacklevel=3,
        )
    graph, quantized = source.float_graph(), source.quantized_layers
    reasons = passes.optimize(
        graph, settings.target, settings.default_int8_range, quantized, for_int8=batches is not None
    )
    if reasons:
        listing = "".join(f"\n  {layer}: {reason}" for layer, reason in reasons.items())
        message = f"these quantized layers get no binary op:{listing}"
        if settings.strict:
            raise ValueError(f"{message}\nChange them, or convert without strict.")
        warnings.warn(message, FloatLayerWarning, stacklevel=3)
    if batches is not None:
        int8_inputs, int8_outputs = (
            is_int8(dtype, "") for dtype in (settings.input_type, settings.output_type)
        )
        ranges = running.measure_ranges(graph, batches)
        quantize_after_training(graph, ranges, int8_inputs, int8_outputs)
    set_boundary_types(graph, settings.input_type, settings.output_type)
    graph.make_names_unique()
    if lacking := running.ops_for_litert(graph):
        warnings.warn(
            f"the engine cannot run {'; '.join(lacking)}. The result runs only from Python, after "
            f"`{running.INSTALL}`. For C and lce_benchmark_model, replace those layers",
            stacklevel=3,
        )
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
    representative_dataset: Any = None,
    input_shapes: Shapes = None,
) -> bytes:
    """Convert a Keras 2 model to the contents of a `.tflite` file.

    Args:
        model: A `tf.keras.Model` whose input shapes are known.
        inference_input_type: `tf.float32`, or `tf.int8` if the inputs get int8 ranges.
        inference_output_type: The same, for the outputs.
        target: "arm" suits every CPU, and gives a file that upstream runs too. "lce" makes more
            layers fast, with ops that only this engine has. "xcore" is for XMOS's chips.
        experimental_default_int8_range: (min, max) for each tensor that is not fake-quantized.
        strict: Make it an error if a quantized layer gets no binary op.
        representative_dataset: Makes the layers that are not binary int8, with the ranges that
            these inputs give. An array of samples, a list or dict of one for each input, or an
            iterable of those, or a function that returns one, as for TensorFlow's converter.
        input_shapes: A shape for each input, or a dict for some. None leaves an axis open, to be
            chosen at load. By default an open batch size becomes 1, and other axes stay open.

    Warns:
        FloatLayerWarning: Names each quantized layer that gets no binary op, with the reason.
        UserWarning: The result needs LiteRT, or the model computes in half precision.

    Raises:
        ImportError: The `convert` extra is not installed.
        ValueError: The model or an argument is unsuitable.
        RuntimeError: TensorFlow cannot trace or convert the model.
    """
    settings = Settings(
        inference_input_type,
        inference_output_type,
        target,
        experimental_default_int8_range,
        strict,
        representative_dataset,
        input_shapes,
    )
    from larq_compute_engine._graph import write
    from larq_compute_engine.converter.frontend import freezing, source

    frozen = freezing.freeze_keras_model(model, input_shapes)
    return write(convert_source(source.source_of(frozen), settings))


def convert_saved_model(
    saved_model_dir: str | os.PathLike[str],
    *,
    inference_input_type: Any = np.float32,
    inference_output_type: Any = np.float32,
    target: str = "arm",
    experimental_default_int8_range: tuple[float, float] | None = None,
    strict: bool = False,
    representative_dataset: Any = None,
    input_shapes: Shapes = None,
) -> bytes:
    """As `convert_keras_model`, for a SavedModel's `serving_default` signature.

    The inputs, and the outputs, are in the order of their names.
    """
    settings = Settings(
        inference_input_type,
        inference_output_type,
        target,
        experimental_default_int8_range,
        strict,
        representative_dataset,
        input_shapes,
    )
    from larq_compute_engine._graph import write
    from larq_compute_engine.converter.frontend import freezing, source

    frozen = freezing.freeze_saved_model(saved_model_dir, input_shapes)
    return write(convert_source(source.source_of(frozen), settings))


def convert_torch_module(
    module: Any,
    example_inputs: Any,
    *,
    inference_input_type: Any = np.float32,
    inference_output_type: Any = np.float32,
    target: str = "arm",
    strict: bool = False,
    representative_dataset: Any = None,
    zero_is_positive: bool = False,
    check: bool = True,
) -> bytes:
    """Convert a PyTorch module, as it is in evaluation, to the contents of a `.tflite` file.

    Args:
        module: A `torch.nn.Module` that `torch.onnx.export` can export.
        example_inputs: A tensor, or a tuple of them. The result keeps their shapes and layout.
        zero_is_positive: Have the sign of 0 be +1, which can halve the binary work.
        check: Compare the result with the exported model on those inputs, layer by layer.

    The other arguments and the warnings are those of `convert_keras_model`.

    Raises:
        ImportError: PyTorch or the `onnx` extra is not installed.
        ValueError: The module has an op that cannot be converted, or an argument is unsuitable.
        RuntimeError: PyTorch cannot export the module, or the result does not match it.
    """
    types = inference_input_type, inference_output_type
    settings = Settings(*types, target, None, strict, representative_dataset)
    from larq_compute_engine._graph import write
    from larq_compute_engine.converter import check as checking
    from larq_compute_engine.converter import from_torch, reporting
    from larq_compute_engine.converter.from_onnx.translating import translate

    model, inputs = from_torch.export(module, example_inputs)
    source = translate(model, None, zero_is_positive)
    contents = write(graph := convert_source(source, settings))
    if check and (concern := reporting.concern(checking.check(source, graph, contents, [inputs]))):
        warnings.warn(concern, stacklevel=2)
    return contents
