"""Opens an ONNX file, and settles the shapes of its inputs."""

from collections.abc import Mapping
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import ModelProto, helper

from larq_compute_engine._graph import Tensor
from larq_compute_engine.converter import Shapes

_OLDEST_OPSET = 11
_TYPES = ("float32", "uint8", "int8", "int32", "int64", "bool")


def read_model(path: Path) -> ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
    except DecodeError:
        raise ValueError(f"{path} is truncated, or is no ONNX model; export it again") from None
    except onnx.checker.ValidationError as error:
        raise ValueError(f"{error} Keep the file of weights beside {path}") from None
    if not model.graph.output:
        raise ValueError(f"{path} holds no ONNX graph; export it again")
    return model


def opset_of(model: ModelProto) -> int:
    versions = (each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    if (opset := max(versions, default=_OLDEST_OPSET)) < _OLDEST_OPSET:
        raise ValueError(f"the model has opset {opset}; export it with {_OLDEST_OPSET} or newer")
    return int(opset)


def inputs_of(model: ModelProto, shapes: Shapes) -> list[Tensor]:
    """An open batch size becomes 1. Any other open axis needs a size in `shapes`."""
    weights = {each.name for each in model.graph.initializer}
    declared = {x.name: x.type.tensor_type for x in model.graph.input if x.name not in weights}
    chosen = (
        shapes if isinstance(shapes, Mapping) else dict(zip(declared, shapes or (), strict=False))
    )
    if chosen.keys() - declared.keys() or len(chosen) != len(shapes or ()):
        raise ValueError(f"the shapes do not match the model's inputs, which are {[*declared]}")
    inputs = []
    for name, form in declared.items():
        own = [axis.dim_value or None for axis in form.shape.dim]
        sizes = [*chosen.get(name, [own[0] or 1, *own[1:]] if own else [])]
        if not all(size and size > 0 for size in sizes):
            raise ValueError(
                f"input '{name}' has an open axis, which only a Keras model can keep; give every "
                "size with --input-shape"
            )
        # The exporter may have built any size that it did not leave open into the graph.
        fits = len(own) == len(sizes) and all(
            a in (None, b) for a, b in zip(own, sizes, strict=True)
        )
        if form.HasField("shape") and not fits:
            raise ValueError(f"input '{name}' has the shape {own}; export it again for {sizes}")
        type = (
            helper.tensor_dtype_to_np_dtype(form.elem_type).name if form.elem_type else "no tensor"
        )
        if type not in _TYPES:
            raise ValueError(f"input '{name}' is {type}; export the model in float32")
        inputs.append(Tensor(name, tuple(int(size or 1) for size in sizes), type))
    return inputs
