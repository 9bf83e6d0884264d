"""Traces a Keras model or a SavedModel into one flat graph with fixed shapes and no variables."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import (
    convert_variables_to_constants_v2_as_graph,
)

from larq_compute_engine.converter.frontend import USE_KERAS_2

OUTPUT_MARKER = "DeepCopy"
"""Ends each output. TensorFlow's converter renames an output's op, and leaves this one alone."""

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_AGAINST_INLINING = ("_XlaMustCompile", "_noinline")


@dataclass(frozen=True)
class FrozenModel:
    graph_def: Any
    inputs: list[Any]
    outputs: list[Any]
    input_keys: list[str]
    output_keys: list[str]


def freeze_keras_model(model: Any) -> FrozenModel:
    _require_keras_2(model)
    policy = model.dtype_policy.name
    if policy not in ("float32", "_infer"):
        raise ValueError(
            f"the model's dtype policy is {policy}; build it in float32, and load its weights"
        )
    if model.inputs:
        structure = model.input
        keys = list(model.input_names)
    elif spec := model.save_spec(dynamic_batch=True):
        structure = spec[0][0]
        keys = _numbered("input", structure)
    else:
        raise ValueError("the model's input shapes are unknown; call it on some data first")

    def call(*inputs: Any) -> Any:
        return model(tf.nest.pack_sequence_as(structure, inputs), training=False)

    return _freeze(call, tf.nest.flatten(structure), keys, model.output_names)


def _require_keras_2(model: Any) -> None:
    def is_model_of(package: str) -> bool:
        return isinstance(model, getattr(sys.modules.get(package), "Model", ()))

    if is_model_of("tf_keras"):
        return
    if is_model_of("keras"):
        raise ValueError(
            f"this is a Keras 3 model. {USE_KERAS_2}. A model that does not use Larq can instead "
            "be saved with model.export() and given to convert_saved_model."
        )
    raise ValueError(f"model must be a tf.keras.Model, not {type(model).__name__}")


def freeze_saved_model(folder: str | os.PathLike[str]) -> FrozenModel:
    path = Path(folder).expanduser()
    if not any((path / name).is_file() for name in ("saved_model.pb", "saved_model.pbtxt")):
        raise ValueError(f"{path} is not a SavedModel; pass the folder that holds saved_model.pb")
    _require_eager_mode()
    try:
        loaded = tf.saved_model.load(str(path), tags=["serve"])
    except Exception as error:
        raise RuntimeError(f"TensorFlow cannot load {path}: {error}") from error
    if "serving_default" not in loaded.signatures:
        raise ValueError(
            f"{path} has the signatures {list(loaded.signatures)}; save it with 'serving_default'"
        )
    function = loaded.signatures["serving_default"]
    specs = dict(sorted(function.structured_input_signature[1].items()))

    def call(*inputs: Any) -> Any:
        return function(**dict(zip(specs, inputs, strict=True)))

    return _freeze(call, list(specs.values()), list(specs), None)


def _require_eager_mode() -> None:
    if not tf.executing_eagerly():
        raise RuntimeError("converting needs eager execution; do not disable it")


def _numbered(stem: str, structure: Any) -> list[str]:
    if isinstance(structure, dict) and not any(map(tf.nest.is_nested, structure.values())):
        return sorted(structure)  # The order of tf.nest.flatten.
    return [f"{stem}_{number + 1}" for number in range(len(tf.nest.flatten(structure)))]


def _fixed(spec: Any, key: str) -> Any:
    if spec.shape.rank is None or not spec.shape[1:].is_fully_defined():
        raise ValueError(
            f"input '{key}' has the shape {spec.shape}, but only the batch size may be open; "
            "build the model for the size that you will run"
        )
    return tf.TensorSpec([size or 1 for size in spec.shape], spec.dtype)


def _freeze(
    call: Callable[..., Any],
    specs: Sequence[Any],
    input_keys: list[str],
    output_keys: Sequence[str] | None,
) -> FrozenModel:
    _require_eager_mode()
    specs = [_fixed(spec, key) for spec, key in zip(specs, input_keys, strict=True)]
    keys: list[str] = []

    def marked(*inputs: Any) -> list[Any]:
        results = call(*inputs)
        flat = tf.nest.flatten(results)
        named = output_keys and len(output_keys) == len(flat) and not isinstance(results, dict)
        keys[:] = output_keys if output_keys and named else _numbered("output", results)
        return [getattr(tf.raw_ops, OUTPUT_MARKER)(x=result) for result in flat]

    try:
        function, graph_def = _inline(tf.function(marked).get_concrete_function(*specs))
        if any(node.op in _CALLS for node in graph_def.node):
            _allow_inlining(graph_def)
            function, graph_def = _inline(_as_function(graph_def, function))
    except Exception as error:
        raise RuntimeError(f"TensorFlow cannot trace the model: {error}") from error
    for node in graph_def.node:
        # These hold open shapes and names from before inlining.
        node.attr.pop("_output_shapes", None)
        node.ClearField("experimental_debug_info")
        # With no variables left, nothing needs to wait for anything but its operands.
        node.input[:] = [name for name in node.input if not name.startswith("^")]
    return FrozenModel(graph_def, function.inputs, function.outputs, input_keys, keys)


def _inline(function: Any) -> Any:
    return convert_variables_to_constants_v2_as_graph(
        function, lower_control_flow=False, aggressive_inlining=True
    )


def _allow_inlining(graph_def: Any) -> None:
    """Keras compiles grouped convolutions with XLA, which keeps them in functions of their own."""
    functions = graph_def.library.function
    nodes = [*graph_def.node, *(node for function in functions for node in function.node_def)]
    for owner in [*nodes, *functions]:
        for key in _AGAINST_INLINING:
            owner.attr.pop(key, None)
    # TensorFlow refuses a second definition under a name that it knows.
    references = [value.func for node in nodes for value in node.attr.values()]
    references += [
        func for node in nodes for value in node.attr.values() for func in value.list.func
    ]
    names = {function.signature.name for function in functions}
    for named in [*references, *(function.signature for function in functions)]:
        if named.name in names:
            named.name += "_inlined"


def _as_function(graph_def: Any, like: Any) -> Any:
    imported = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph_def, name=""), [])
    return imported.prune([x.name for x in like.inputs], [x.name for x in like.outputs])
