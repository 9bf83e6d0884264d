"""Brings an exporter's graph into the form that the passes get from TensorFlow's converter."""

from dataclasses import dataclass

import numpy as np

from larq_compute_engine._graph import Graph, Op
from larq_compute_engine._graph.bit_planes import MAX_LEVELS
from larq_compute_engine.converter.passes import values
from larq_compute_engine.converter.passes.binarizers import find_binarizers
from larq_compute_engine.converter.passes.duplicates import merge_duplicates
from larq_compute_engine.converter.passes.float_folding import fold_into_float_layers
from larq_compute_engine.converter.passes.low_bit_layers import LAYERS
from larq_compute_engine.converter.passes.low_bit_weights import LowBitWeights
from larq_compute_engine.converter.passes.open_axes import open_shapes
from larq_compute_engine.converter.passes.report import FEWEST_TELLING_WEIGHTS
from larq_compute_engine.converter.passes.rewriting import made_by
from larq_compute_engine.converter.passes.sign_cases import join_sign_cases
from larq_compute_engine.converter.passes.straight_through import remove_straight_through
from larq_compute_engine.converter.passes.transposes import Layout, remove_transposes
from larq_compute_engine.converter.passes.zeros import binarize_signs


@dataclass(frozen=True)
class Tidied:
    quantized_layers: list[str]
    zero_cost: float
    twins: dict[str, str]
    layouts: dict[str, Layout]


def tidy(graph: Graph, zero_is_positive: bool) -> Tidied:
    """Rewrites the graph, whose tensors must have their origins. Only quantizers keep theirs."""
    twins = merge_duplicates(graph)
    layouts = remove_transposes(graph)
    with open_shapes(graph):
        join_sign_cases(graph)
        remove_straight_through(graph)
        fold_into_float_layers(graph)
        for op in graph.ops:
            for x in op.outputs:
                x.origin = x.origin if _jumps(op) else None
        find_binarizers(graph)
        binarize_signs(graph, zero_is_positive)
    layers = [op for op in graph.ops if _has_few_weights(op)]
    return Tidied([op.output.name for op in layers], _zero_cost(layers), twins, layouts)


def _zero_cost(layers: list[Op]) -> float:
    """Returns the layers' binary work, over what it would be if no sign gave zero."""
    least = extra = 0
    for op in layers:
        x = op.input(2 if op.kind == "TRANSPOSE_CONV" else 0)
        work = op.output.size // op.output.shape[-1] * op.input(1).size
        least += work if values.levels(x, MAX_LEVELS) else 0
        while x.producer and x.producer.kind != "SIGN" and values.levels(x, MAX_LEVELS):
            x = x.producer.input()
        extra += work if made_by(x, "SIGN") else 0
    return 1 + extra / max(least, 1)


def _jumps(op: Op) -> bool:
    """Whether it can turn a rounding error into a jump between constants."""
    if op.kind == "LceQuantize":
        return True
    if op.kind in ("SELECT", "SELECT_V2"):
        return all(x.data is not None for x in op.operands[1:])
    is_condition = op.kind == "CAST" and op.input().type == "bool"
    return op.output.type == "float32" and (is_condition or op.kind in ("SIGN", "ROUND", "FLOOR"))


def _has_few_weights(op: Op) -> bool:
    weights = op.constant(1) if op.kind in LAYERS else None
    if weights is None or weights.dtype != np.float32 or values.per_channel(weights) is not None:
        return False
    weights = weights.T if op.kind == "DEPTHWISE_CONV_2D" else weights
    return weights[0].size >= FEWEST_TELLING_WEIGHTS and LowBitWeights.of(weights) is not None
