"""Looks into a GraphDef, and changes its functions and types."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from larq_compute_engine._graph import Array

_AGAINST_INLINING = ("_XlaMustCompile", "_noinline")
_HALF_TYPES = (tf.float16.as_datatype_enum, tf.bfloat16.as_datatype_enum)
_FLOAT = tf.float32.as_datatype_enum
_NOT_ARITHMETIC = {"Placeholder", "Const", "Identity", "Cast", "DeepCopy"}


def session(graph_def: Any) -> Any:
    """Runs a graph as it is. Optimizing it would take longer than the few runs that it gets."""
    graph = tf.Graph()
    with graph.as_default():
        tf.import_graph_def(graph_def, name="")
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})  # A GPU may round to fewer bits.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return tf.compat.v1.Session(graph=graph, config=config)


def constant(name: str, values: Array) -> Any:
    value = tf.make_tensor_proto(values)
    node = tf.compat.v1.NodeDef(name=name, op="Const")
    node.attr["dtype"].type = value.dtype
    node.attr["value"].tensor.CopyFrom(value)
    return node


def pruned(graph_def: Any, ends: Iterable[str], folded: dict[str, Array]) -> Any:
    """A copy with constants for the `folded` nodes, and only the nodes that the `ends` need."""
    nodes = {node.name: node for node in graph_def.node}
    needed, pending = set(), list(ends)
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending += [] if name in folded else [x.partition(":")[0] for x in nodes[name].input]
    result = type(graph_def)(versions=graph_def.versions, library=graph_def.library)
    for node in graph_def.node:
        if node.name in folded:
            result.node.append(constant(node.name, folded.pop(node.name)))
        elif node.name in needed:
            result.node.append(node)
    return result


def _references(node: Any) -> list[Any]:
    """To functions. Most are empty."""
    return [func for value in node.attr.values() for func in (value.func, *value.list.func)]


def _all_nodes(graph_def: Any) -> list[Any]:
    return [*graph_def.node, *(x for f in graph_def.library.function for x in f.node_def)]


def nodes_that_run(graph_def: Any) -> Iterator[Any]:
    """The graph's own, and those of the functions that it calls."""
    uncalled = {function.signature.name: function for function in graph_def.library.function}
    pending = list(graph_def.node)
    for node in pending:
        yield node
        for reference in _references(node):
            if function := uncalled.pop(reference.name, None):
                pending += function.node_def


def allow_inlining(graph_def: Any) -> None:
    """Keras compiles grouped convolutions with XLA, which keeps them in functions of their own."""
    for owner in [*_all_nodes(graph_def), *graph_def.library.function]:
        for key in _AGAINST_INLINING:
            owner.attr.pop(key, None)
    _rename_functions(graph_def, "_inlined")


def _rename_functions(graph_def: Any, suffix: str) -> None:
    """TensorFlow refuses a second definition under a name that it knows."""
    signatures = [function.signature for function in graph_def.library.function]
    names = {signature.name for signature in signatures}
    for named in [*(x for node in _all_nodes(graph_def) for x in _references(node)), *signatures]:
        if named.name in names:
            named.name += suffix


def computes_in_half(graph_def: Any) -> bool:
    return any(
        node.op not in _NOT_ARITHMETIC and "T" in node.attr and node.attr["T"].type in _HALF_TYPES
        for node in nodes_that_run(graph_def)
    )


def widen_to_float32(graph_def: Any) -> None:
    """Replaces float16 and bfloat16 everywhere."""
    for value in (value for node in _all_nodes(graph_def) for value in node.attr.values()):
        if value.type in _HALF_TYPES:
            value.type = _FLOAT
        elif value.tensor.dtype in _HALF_TYPES:
            widened = tf.make_ndarray(value.tensor).astype(np.float32)
            value.tensor.CopyFrom(tf.make_tensor_proto(widened))
        elif any(kind in _HALF_TYPES for kind in value.list.type):
            value.list.type[:] = [_FLOAT if x in _HALF_TYPES else x for x in value.list.type]
    for node in _all_nodes(graph_def):
        node.ClearField("experimental_type")
    for function in graph_def.library.function:
        for argument in (*function.signature.input_arg, *function.signature.output_arg):
            argument.ClearField("handle_data")
            argument.ClearField("experimental_full_type")
            if argument.type in _HALF_TYPES:
                argument.type = _FLOAT
    _rename_functions(graph_def, "_float32")
