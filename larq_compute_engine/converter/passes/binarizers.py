"""Turns each way of writing a binarizer into LceQuantize, LceDequantize and a line."""

import numpy as np

from larq_compute_engine._graph import Graph, Op, Origin, Tensor
from larq_compute_engine.converter.passes import ops, values
from larq_compute_engine.converter.passes.open_axes import OPEN
from larq_compute_engine.converter.passes.rewriting import made_by, rewrite
from larq_compute_engine.converter.passes.straight_through import remove_straight_through

# Whether each is `a >= b` with its operands swapped, and whether it is that test's negation.
_COMPARISONS = {
    "GREATER_EQUAL": (False, False),
    "LESS_EQUAL": (True, False),
    "LESS": (False, True),
    "GREATER": (True, True),
}


def find_binarizers(graph: Graph) -> None:
    rewrite(graph, _sign_of_sign, _selection)
    remove_straight_through(graph)
    rewrite(graph, _sign_of_sign)
    rewrite(graph, _step_function)  # Later, or it could take the inner one of two signs.


def binarizer(op: Op, x: Tensor, plus: float, minus: float) -> Tensor | None:
    """`plus` where x is true or not negative, and `minus` elsewhere."""
    if not x.shape or plus == minus:
        return None
    name = op.output.name
    packed = ops.binarize(x, name)
    if op.output.origin:
        packed.origin = Origin(op.output.origin.node, (plus, minus))
    result = ops.apply("LceDequantize", [packed], Tensor(f"{name}/unpacked", x.shape))
    if (slope := (plus - minus) / 2) != 1:
        result = ops.arithmetic("MUL", result, slope, f"{name}/scaled")
    if (offset := (plus + minus) / 2) != 0:
        result = ops.arithmetic("ADD", result, offset, f"{name}/shifted")
    return result


def below(limit: float, x: Tensor) -> Tensor:
    """Not negative where x <= limit. Multiplying by -1 would give -0.0, which has a sign bit."""
    return ops.arithmetic("SUB", limit, x, f"{x.name}/negated")


def _sign_of_sign(graph: Graph, op: Op) -> Tensor | None:
    """sign(sign(x) + c), which is SteSign, ApproxSign, SwishSign and MagnitudeAwareSign."""
    if op.kind != "SIGN" or not (step := values.step_to(op.input())):
        return None
    inner, results = made_by(step.source, "SIGN"), values.image(step, -1, 0, 1)
    if not inner or not results:
        return None
    negative, zero, positive = np.sign(results).tolist()
    if zero == positive:
        return binarizer(op, inner.input(), positive, negative)
    if zero == negative:
        return binarizer(op, below(0, inner.input()), negative, positive)
    return None


def _step_function(graph: Graph, op: Op) -> Tensor | None:
    """sign(relu(x)), which is SteHeaviside, and round(clip(x, 0, 1)), which is 1-bit DoReFa."""
    if op.kind not in ("SIGN", "ROUND") or op.output.type != "float32":
        return None
    x = op.input()
    low, high = values.value_range(x)
    # SteTern has the sign of a positive value, if it follows a ReLU.
    if low < 0 or (high > 1 if op.kind == "ROUND" else low > 0):
        return None
    if relu := made_by(x, "RELU"):
        x = relu.input()
    return binarizer(op, below(0.5 if op.kind == "ROUND" else 0, x), 0, 1)


def _selection(graph: Graph, op: Op) -> Tensor | None:
    """where(condition, a, b) with two constants, and a condition cast to float."""
    if op.kind not in ("CAST", "SELECT", "SELECT_V2") or op.output.type != "float32":
        return None
    condition, shape = op.input(), op.output.shape
    if_true, if_false = (
        (1.0, 0.0) if op.kind == "CAST" else (values.scalar(op.constant(i)) for i in (1, 2))
    )
    if condition.type != "bool" or if_true is None or if_false is None:
        return None
    if op.kind == "SELECT" and condition.shape not in (shape, ()):
        return None  # Such a condition picks whole rows.
    if OPEN in shape and condition.shape != shape:
        return None

    comparison = made_by(condition, *_COMPARISONS)
    if comparison and comparison.input().type == "float32":
        swapped, negated = _COMPARISONS[comparison.kind]
        a, b = comparison.operands[:: -1 if swapped else 1]
        is_zero = values.scalar(b.data) == 0 and a.shape == condition.shape
        x = a if is_zero else ops.arithmetic("SUB", a, b, f"{condition.name}/margin")
        if x.shape != shape:
            x = ops.arithmetic("ADD", x, np.zeros(shape), f"{condition.name}/broadcast")
        return binarizer(op, x, *((if_false, if_true) if negated else (if_true, if_false)))
    if condition.shape != shape:
        inputs = [condition, ops.constant("shape", shape, "int32")]
        broadcast = Tensor(f"{condition.name}/broadcast", shape, "bool")
        Op("BROADCAST_TO", list(inputs), [broadcast], version=2)  # It has no version 1.
        condition = broadcast
    return binarizer(op, condition, if_true, if_false)
