"""Finds the binarizers that treat the cases of a sign one by one.

Those are such as `y[x >= 0] = 1; y[x < 0] = -1`, and `sign(x)` with its zeros set to 1. Each is
tried on a negative number, zero and a positive one. Infinity stands for an unknown magnitude.
"""

from collections.abc import Callable

import numpy as np

from larq_compute_engine._graph import Array, Graph, Op, Tensor
from larq_compute_engine.converter.passes import ops, values
from larq_compute_engine.converter.passes.binarizers import below, binarizer
from larq_compute_engine.converter.passes.rewriting import made_by, rewrite

_TESTS: dict[str, Callable[..., Array]] = {
    "SIGN": np.sign,
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
}
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    **_TESTS,
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "CAST": lambda x: np.asarray(x, np.float32),
    "LOGICAL_NOT": np.logical_not,
    "SELECT_V2": np.where,
}
_DEEPEST = 5


def join_sign_cases(graph: Graph) -> None:
    rewrite(graph, _joined)


def _joined(graph: Graph, op: Op) -> Tensor | None:
    if sum(x.data is None for x in op.operands) < 2 or op.output.type != "float32":
        return None
    x = op.output
    while before := made_by(x, *_FUNCTIONS):
        x = next((each for each in before.operands if each.data is None), before.input())
        if before.kind not in _TESTS or (x.type, x.shape) != ("float32", op.output.shape):
            continue
        if (cases := _cases(op.output, x, _DEEPEST)) is not None and np.isfinite(cases).all():
            negative, zero, positive = np.broadcast_to(cases, 3).tolist()
            if zero == positive:
                return binarizer(op, x, positive, negative)
            return binarizer(op, below(0, x), negative, positive) if zero == negative else None
    return None


def _cases(y: Tensor, x: Tensor, depth: int) -> Array | None:
    """Returns y for each sign of x, if it depends on nothing else."""
    if y is x:
        return np.array([-np.inf, 0, np.inf], np.float32)
    if y.data is not None:
        return None if (value := values.scalar(y.data)) is None else np.array(value, np.float32)
    op = made_by(y, *_FUNCTIONS)
    if not op or not depth or op.options.get(ops.ACTIVATION) or y.type not in ("bool", "float32"):
        return None
    if op.kind == "CAST" and op.input().type != "bool":
        return None
    operands = []
    for each in op.operands:
        if (found := _cases(each, x, depth - 1)) is None:
            return None
        operands.append(found)
    is_against_zero = op.kind in _TESTS and op.input() is x and not np.any(operands[1:])
    is_known = all(np.isfinite(each).all() for each in operands)
    if is_known or is_against_zero or op.kind == "SELECT_V2":
        return _FUNCTIONS[op.kind](*operands)
    return None
