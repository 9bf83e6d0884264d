"""Removes what a quantizer adds and takes away again, only to give training a gradient.

That is `x + (q(x) - x)`, `q(x) - f(x) + f(x)`, and every other order of those terms.
"""

from collections import Counter

from larq_compute_engine._graph import Graph, Op, Tensor
from larq_compute_engine.converter.passes import ops, values
from larq_compute_engine.converter.passes.rewriting import made_by, rewrite

_SIGNS = {"ADD": (1, 1), "SUB": (1, -1), "NEG": (-1,)}
_MOST_OPS = 6


def remove_straight_through(graph: Graph) -> None:
    rewrite(graph, _remainder)


def _remainder(graph: Graph, op: Op) -> Tensor | None:
    activation = op.options.get(ops.ACTIVATION, 0)
    if op.kind not in _SIGNS or (activation and activation not in ops.ACTIVATION_OPS):
        return None
    terms, latest = Counter({op.output: 1}), op
    for _ in range(_MOST_OPS):
        factor = terms.pop(latest.output)
        for x, sign in zip(latest.operands, _SIGNS[latest.kind], strict=True):
            terms[x] += sign * factor
        terms = Counter({x: count for x, count in terms.items() if count})
        if [*terms.values()] == [1] and _is_quantized(x := next(iter(terms))):
            return ops.activate(x, activation) if x.shape == op.output.shape else None
        # The latest first, so that a term cancels before it is taken apart.
        sums = [each for x in terms if (each := made_by(x, *_SIGNS)) and not _is_quantized(x)]
        if not (sums := [each for each in sums if not each.options.get(ops.ACTIVATION)]):
            return None
        latest = max(sums, key=graph.ops.index)
    return None


def _is_quantized(x: Tensor) -> bool:
    while step := values.step_to(x):
        x = step.source
    return bool(made_by(x, "SIGN", "ROUND", "FLOOR", "LceDequantize"))
