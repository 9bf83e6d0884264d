"""Reads a frozen graph's layers from its nodes, so that a SavedModel tells as much as Keras."""

import re
from collections.abc import Iterable
from typing import Any

WEIGHTED_NODES = {
    *("Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput", "Conv3D", "Conv3DBackpropInputV2"),
    *("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum"),
}
QUANTIZING_NODES = {"Sign", "Round", "Select", "SelectV2"}

# Scopes that TensorFlow adds inside or around a layer's own.
_HELPER_SCOPE = re.compile(r"((Stateful)?PartitionedCall|Tensordot|separable_conv2d)(_\d+)?")


def readable(node: str) -> str:
    return "/".join(part for part in node.split("/") if not _HELPER_SCOPE.fullmatch(part)) or node


def layer_of(node: str) -> str:
    return readable(node.rpartition("/")[0] or node)


def quantized_layers(graph_def: Any) -> list[str]:
    """The layers with weights that have a quantizer inside them, in a loop's body too."""
    bodies = (node for function in graph_def.library.function for node in function.node_def)
    nodes = [*graph_def.node, *bodies]
    layers = dict.fromkeys(layer_of(node.name) for node in nodes if node.op in WEIGHTED_NODES)
    owners = set()
    for node in nodes:
        if node.op in QUANTIZING_NODES:
            scope = layer_of(node.name)
            while scope and scope not in layers:
                scope = scope.rpartition("/")[0]
            owners.add(scope)
    return [layer for layer in layers if layer in owners]


def downstream(graph_def: Any, sources: Iterable[str]) -> set[str]:
    """The sources, and every node that depends on one of them."""
    readers: dict[str, list[str]] = {}
    for node in graph_def.node:
        for reference in node.input:
            readers.setdefault(reference.partition(":")[0], []).append(node.name)
    found: set[str] = set()
    pending = list(sources)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += readers.get(name, [])
    return found
