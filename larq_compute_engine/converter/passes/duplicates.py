"""Merges the ops that compute the same from the same, as an exporter leaves many."""

import hashlib
from collections.abc import Hashable

import numpy as np

from larq_compute_engine._graph import Graph, Op, Tensor
from larq_compute_engine.converter.passes.rewriting import is_static, substitute

_HAS_EFFECTS = ("RANDOM_", "MULTINOMIAL", "READ_VARIABLE", "WHILE", "IF", "HASHTABLE")


def merge_duplicates(graph: Graph) -> dict[str, str]:
    """Returns, for each node of the source that has gone, the one that has its values."""
    first, twins = dict[Hashable, Tensor](), dict[str, str]()
    for op in list(graph.ops):
        if not _is_pure(op) or op.output in graph.outputs:
            continue
        options = repr(op.options), op.opaque_options, op.output.shape, _encoding(op.output)
        kept = first.setdefault((op.kind, *map(_identity, op.inputs), *options), op.output)
        if kept is not op.output:
            kept.origin = kept.origin or op.output.origin
            if kept.origin and op.output.origin:
                twins[op.output.origin.node] = kept.origin.node
            substitute(graph, op.output, kept)
    return twins


def _is_pure(op: Op) -> bool:
    has_state = any(x.is_variable for x in op.operands) or op.kind.startswith(_HAS_EFFECTS)
    return len(op.outputs) == 1 and is_static(op) and not op.is_custom and not has_state


def _encoding(x: Tensor) -> Hashable:
    return x.type, x.scales, x.zero_points


def _identity(x: Tensor | None) -> Hashable:
    if x is None or x.data is None:
        return x
    return x.shape, _encoding(x), hashlib.sha256(np.ascontiguousarray(x.data).data).digest()
