"""Runs TensorFlow's own converter, and names what it makes after the model's layers."""

from typing import Any

import numpy as np
import tensorflow as tf

from larq_compute_engine._graph import Graph, Op, Origin, read
from larq_compute_engine.converter.frontend import layers, shape_arithmetic
from larq_compute_engine.converter.frontend.freezing import OUTPUT_MARKER, FrozenModel
from larq_compute_engine.converter.frontend.graph_defs import (
    constant,
    nodes_that_run,
    pruned,
    session,
)
from larq_compute_engine.converter.passes.report import WEIGHTED_OPS
from larq_compute_engine.converter.passes.rewriting import substitute

# The ops that can turn a rounding error into a jump, and the nodes that they come from.
_JUMPS = {
    "SIGN": "Sign",
    "ROUND": "Round",
    "SELECT": "Select",
    "SELECT_V2": "Select",
    "CAST": "Cast",
    "DEQUANTIZE": "FakeQuant",
}
_EXTREMES = "lce_extremes"


def convert(model: FrozenModel) -> Graph:
    computed = layers.downstream(model.graph_def, (x.op.name for x in model.inputs))
    for node in model.graph_def.node:
        if node.op.startswith("FakeQuant") and node.name in computed:
            _require_int8(node)
    for node in nodes_that_run(model.graph_def):
        _require_count_of_boxes(node)
    try:
        graph_def = _fold_weights(model, computed)
        _nudge_ranges(graph_def, computed)
        if any(x.is_dynamic for x in model.ports):
            graph_def = shape_arithmetic.simplify(graph_def, _ends(model))
        converter = tf.compat.v1.lite.TFLiteConverter(graph_def, model.inputs, model.outputs)
        converter.allow_custom_ops = True
        graph = read(converter.convert())
    except Exception as error:
        raise RuntimeError(f"TensorFlow cannot convert the model: {error}") from error

    for marker in [op for op in graph.ops if op.kind == OUTPUT_MARKER]:
        substitute(graph, marker.output, marker.input())
    if foreign := {op.kind for g in (graph, *graph.subgraphs) for op in g.ops if op.is_custom}:
        raise RuntimeError(
            f"TFLite has no op for {', '.join(sorted(foreign))}; replace the layers that use them"
        )
    _name_tensors(graph, model, graph_def)
    graph.resets_state = True  # Freezing has refused any layer that keeps its state.
    return graph


def _fold_weights(model: FrozenModel, computed: set[str]) -> Any:
    """Applies the weights' quantizers.

    The converter would leave the large and the fake-quantized ones to run with the model.
    """
    graph_def = model.graph_def
    nodes = {node.name: node for node in graph_def.node}
    wanted = set()
    for node in graph_def.node:
        if node.op in layers.WEIGHTED_NODES:
            wanted.update(node.input[1:2])
        elif node.op.startswith("FakeQuant"):
            wanted.add(node.name)
    names = sorted(
        name for name in wanted - computed if name in nodes and nodes[name].op != "Const"
    )
    with session(graph_def) as running:
        folded = dict(zip(names, running.run([f"{name}:0" for name in names]), strict=True))
    # The weights from before their quantizers are left out, as they double the graph's size.
    return pruned(graph_def, _ends(model), folded)


def _nudge_ranges(graph_def: Any, computed: set[str]) -> None:
    """Gives each fake quantizer the range that TensorFlow really uses, which has zero on a step.

    If zero lies halfway between two, as in [-1, 1], the converter may move the range the other way.
    """
    nodes = [node for node in graph_def.node if node.op.startswith("FakeQuantWithMinMax")]
    nodes = [x for x in nodes if computed.isdisjoint(y.partition(":")[0] for y in x.input[1:])]
    if not nodes:
        return
    extremes = np.array([-np.inf, np.inf], np.float32)
    probes = pruned(graph_def, [node.name for node in nodes], {})
    probes.node.append(constant(_EXTREMES, extremes))
    names = [node.name for node in nodes]
    for probe in probes.node:
        if probe.name in names:
            probe.input[0] = _EXTREMES
    with session(pruned(probes, names, {})) as running:
        ranges = running.run([f"{name}:0" for name in names])
    for node, ends in zip(nodes, ranges, strict=True):
        for position, (key, end) in enumerate(zip(("min", "max"), ends, strict=True), start=1):
            if node.op.endswith("Args"):
                node.attr[key].f = end
            else:
                node.input[position] = f"{node.name}/lce_{key}"
                graph_def.node.append(constant(node.input[position], end))


def _ends(model: FrozenModel) -> list[str]:
    return [x.op.name for x in (*model.inputs, *model.outputs)]


def _require_int8(node: Any) -> None:
    bits = node.attr["num_bits"].i if "num_bits" in node.attr else 8
    if bits != 8 or "PerChannel" in node.op:
        raise ValueError(
            f"{layers.readable(node.name)} fake-quantizes activations in a way that int8 cannot "
            "hold; use num_bits=8 and one range for the whole tensor"
        )


def _require_count_of_boxes(node: Any) -> None:
    """TFLite always pads the chosen boxes, and the converter does not cut that off again."""
    is_padded = "pad_to_max_output_size" in node.attr and node.attr["pad_to_max_output_size"].b
    if node.op.startswith("NonMaxSuppression") and not is_padded:
        raise ValueError(
            f"{layers.readable(node.name)} gives a varying number of boxes, which TFLite would "
            "pad with box 0. Use tf.raw_ops.NonMaxSuppressionV4, or V5 for scores, with "
            "pad_to_max_output_size=True, and return its count of valid boxes too"
        )


def _name_tensors(graph: Graph, model: FrozenModel, converted: Any) -> None:
    kinds = {node.name: node.op for node in (*converted.node, *model.graph_def.node)}
    weighted = {
        (layers.layer_of(node), "Conv" in kind)
        for node, kind in kinds.items()
        if kind in layers.WEIGHTED_NODES
    }
    for tensor in graph.tensors():
        if tensor.data is not None:
            tensor.name = "constant"
    for op in graph.ops:
        for tensor in op.outputs:
            if not (nodes := _nodes_in(tensor.name, kinds)):
                continue
            tensor.name = layers.readable(nodes[0])
            if op.kind in _JUMPS and kinds[nodes[0]].startswith(_JUMPS[op.kind]):
                tensor.origin = Origin(nodes[0])
            elif op.kind in WEIGHTED_OPS:
                own = [node for node in nodes if kinds[node] in layers.WEIGHTED_NODES]
                scopes = [layers.layer_of(node) for node in (*reversed(own), *nodes)]
                # A dense layer may have taken over the bias of the convolution before it.
                is_conv = "CONV" in op.kind
                fitting = (s for c in (is_conv, not is_conv) for s in scopes if (s, c) in weighted)
                _name_layer(op, next(fitting, tensor.name))
    for tensor, key in zip(graph.inputs, model.input_keys, strict=True):
        tensor.name = key
    graph.input_keys, graph.output_keys = model.input_keys, model.output_keys


def _nodes_in(name: str, kinds: dict[str, str]) -> list[str]:
    """The converter joins the names of the nodes that it fuses, and numbers any repeat."""
    *nodes, last = name.split(";")
    while last not in kinds and last[-1:].isdigit():
        last = last[:-1]
    return [node for node in (*nodes, last) if node in kinds]


def _name_layer(op: Op, layer: str) -> None:
    op.output.name = layer
    if op.constant(1) is not None:
        op.input(1).name = f"{layer}/weights"
