"""Leaves a channels-first model with transposes only at its inputs and outputs.

An exporter wraps each convolution in two. The ops between them work in any order of axes, so each
connected region of those takes the order that its neighbours want. The transposes then cancel.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from larq_compute_engine._graph import Array, Graph, Op, Shape, Tensor
from larq_compute_engine.converter.passes import ops
from larq_compute_engine.converter.passes.reshapes import simplify_reshape
from larq_compute_engine.converter.passes.rewriting import is_static, made_by, rewrite, substitute

Order = tuple[int, ...]

_ELEMENTWISE = {
    *("ADD", "SUB", "MUL", "DIV", "POW", "MINIMUM", "MAXIMUM", "SQUARED_DIFFERENCE", "PRELU"),
    *("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "LEAKY_RELU", "ELU", "GELU", "HARD_SWISH"),
    *("LOGISTIC", "TANH", "ABS", "NEG", "SIGN", "ROUND", "FLOOR", "CEIL", "SQUARE", "SQRT"),
    *("RSQRT", "EXP", "LOG", "SIN", "COS", "CAST", "SELECT", "SELECT_V2", "EQUAL", "NOT_EQUAL"),
    *("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "LOGICAL_AND", "LOGICAL_OR"),
    *("LOGICAL_NOT", "QUANTIZE", "DEQUANTIZE"),
}
# The positions of the constants that have a row for each axis.
_TABLES = {"PAD": [1], "PADV2": [1], "MIRROR_PAD": [1], "SLICE": [1, 2], "STRIDED_SLICE": [1, 2, 3]}
_REDUCTIONS = {"MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"}


@dataclass(frozen=True)
class Layout:
    """Our values are the source's once they get this `shape`, and then this `order` of axes."""

    shape: Shape
    order: Order


def remove_transposes(graph: Graph) -> dict[str, Layout]:
    """Returns the layout of each of the source's nodes whose values now lie in another order."""
    layouts: dict[str, Layout] = {}

    def flatten(graph: Graph, op: Op) -> Tensor | None:
        return _before_dense_layers(graph, op, layouts)

    for region in list(_regions(graph)):
        if order := _best_order(graph, region):
            for op in region:
                moved = _in_order(op, order)
                _note(op.output, Layout(moved.shape, _inverse(order)), layouts)
                moved.origin = op.output.origin
                substitute(graph, op.output, transpose(moved, _inverse(order)))
    for op in graph.ops:  # Or `rewrite` would hand one on to a tensor of another layout.
        if op.kind == "TRANSPOSE":
            op.output.origin = None
    rewrite(graph, _merge, _before_reduction)
    rewrite(graph, _as_reshape, simplify_reshape, flatten)
    return layouts


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    if [*order] == sorted(order):
        return x
    shape = tuple(x.shape[axis] for axis in order)
    data = None if x.data is None else x.data.transpose(order)
    result = replace(x, name=f"{x.name}/transposed", shape=shape, data=data, origin=None)
    if data is not None:
        return result
    return ops.apply("TRANSPOSE", [x, ops.constant("order", order, "int32")], result)


def _note(x: Tensor, layout: Layout, layouts: dict[str, Layout]) -> None:
    if x.origin:
        layouts[x.origin.node] = layout


def _inverse(order: Order) -> Order:
    return tuple(np.argsort(order).tolist())


def _order_of(op: Op | None) -> Order | None:
    order = op.constant(1) if op and op.kind == "TRANSPOSE" and is_static(op) else None
    return None if order is None else tuple((order % len(order)).tolist())


def _computed(op: Op) -> list[Tensor]:
    return [x for x in op.operands if x.data is None]


def _is_elementwise(op: Op) -> bool:
    picks_rows = op.kind == "SELECT" and op.input().shape != op.output.shape
    return (
        op.kind in _ELEMENTWISE and not picks_rows and all(len(x.scales) < 2 for x in op.operands)
    )


def _takes_any_order(op: Op) -> bool:
    if len(op.outputs) != 1 or not is_static(op):
        return False
    if {len(x.shape) for x in _computed(op)} != {len(op.output.shape)}:
        return False
    if op.kind in _TABLES or op.kind in _REDUCTIONS:
        has_masks = op.kind == "STRIDED_SLICE" and op.opaque_options
        return _computed(op) == [op.input()] and not has_masks
    return op.kind == "CONCATENATION" or _is_elementwise(op)


def _regions(graph: Graph) -> Iterator[list[Op]]:
    members = [op for op in graph.ops if _takes_any_order(op)]
    while members:
        region, tensors, size = set[Op](), {members[0].output}, -1
        while size != (size := len(region)):
            for op in members:
                if not tensors.isdisjoint(own := [op.output, *_computed(op)]):
                    region.add(op)
                    tensors.update(own)
        yield [op for op in members if op in region]
        members = [op for op in members if op not in region]


def _best_order(graph: Graph, region: list[Op]) -> Order | None:
    """Returns the order that saves the most transposes, unless it would add as many."""
    votes, cost = Counter[Order](), 0.0
    for x in dict.fromkeys(x for op in region for x in (*_computed(op), op.output)):
        maker = x.producer
        if order := _order_of(maker):
            votes[_inverse(order)] += 1
        readers = [op for op in graph.readers(x) if op not in region]
        votes.update(filter(None, map(_order_of, readers)))
        if sum(size > 1 for size in x.shape) > 1:  # Otherwise a reshape will do.
            others = [op for op in (maker, *readers) if op and op not in region]
            may_absorb = ("TRANSPOSE", "RESHAPE", *_REDUCTIONS)
            cost += sum(op.kind not in may_absorb for op in others)
            cost += 0.5 if x in graph.inputs or x in graph.outputs else 0
    return next((order for order, count in votes.most_common(1) if count > cost), None)


def _in_order(op: Op, order: Order) -> Tensor:
    """Returns the result of the same op on operands whose axes are in that order."""
    rank, inputs = len(order), list(op.inputs)
    if op.kind in _TABLES or op.kind in _REDUCTIONS:
        inputs[0] = transpose(op.input(), order)
        for position in _TABLES.get(op.kind, ()):
            table = np.asarray(op.constant(position))
            inputs[position] = replace(op.input(position), data=table[[*order]])
        if op.kind in _REDUCTIONS:
            inputs[1] = _axes(np.array(_inverse(order))[op.constant(1)])
    else:
        inputs = [_operand(x, order, may_shrink=op.kind != "CONCATENATION") for x in op.operands]
    result = ops.repeat(op, inputs, shape=tuple(op.output.shape[axis] for axis in order))
    assert result.producer
    if op.kind == "CONCATENATION":
        result.producer.options["axis"] = order.index(op.options["axis"] % rank)
    return result


def _axes(axes: Array) -> Tensor:
    return ops.constant("axes", np.sort(axes, axis=None), "int32")


def _operand(x: Tensor, order: Order, *, may_shrink: bool) -> Tensor:
    if x.data is None:
        return transpose(x, order)
    data = x.data.reshape((1,) * (len(order) - x.data.ndim) + x.shape).transpose(order)
    while may_shrink and data.ndim > 1 and len(data) == 1:
        data = data[0]
    return replace(x, shape=data.shape, data=data)


def _merge(graph: Graph, op: Op) -> Tensor | None:
    if not (order := _order_of(op)):
        return None
    x = op.input()
    if x.producer and (earlier := _order_of(x.producer)):
        return transpose(x.producer.input(), [earlier[axis] for axis in order])
    first = next(other for other in graph.readers(x) if _order_of(other) == order)
    return None if first is op else first.output


def _before_reduction(graph: Graph, op: Op) -> Tensor | None:
    before = op.input().producer if op.kind in _REDUCTIONS else None
    if not before or not (order := _order_of(before)) or (axes := op.constant(1)) is None:
        return None
    reduced = np.array(order)[axes]
    kept = [axis for axis in order if axis not in reduced]
    if kept != sorted(kept) or len(kept) != len(op.output.shape):
        return None
    return ops.repeat(op, [before.input(), _axes(reduced)])


def _as_reshape(graph: Graph, op: Op) -> Tensor | None:
    if not (order := _order_of(op)):
        return None
    long = [axis for axis in order if op.input().shape[axis] != 1]
    return ops.reshape(op.input(), op.output.shape) if long == sorted(long) else None


def _before_dense_layers(graph: Graph, op: Op, layouts: dict[str, Layout]) -> Tensor | None:
    """Flattens an image as it lies, if only dense layers read that. Their weights move instead."""
    before = made_by(op.input(), "TRANSPOSE") if op.kind == "RESHAPE" else None
    if not before or not (order := _order_of(before)) or order[0]:
        return None
    image, shape = before.input(), op.output.shape
    if len(shape) != 2 or shape[0] != image.shape[0]:
        return None
    reached, readers = {op.output}, []
    for other in graph.ops:
        if reached.isdisjoint(other.operands):
            continue
        readers.append(other)
        is_dense = other.kind == "FULLY_CONNECTED" and _computed(other) == [other.input()]
        if is_dense and other.input(1).shape[-1] == shape[1] and other.input(1).type == "float32":
            continue
        if not (_is_elementwise(other) and reached >= {*_computed(other)}):
            return None
        reached.add(other.output)
    if any(x in graph.outputs or x.shape != shape for x in reached):
        return None
    places = np.arange(shape[1]).reshape(1, *before.output.shape[1:]).transpose(_inverse(order))
    for reader in readers:
        for position, x in enumerate(reader.inputs[: 2 if reader.kind == "FULLY_CONNECTED" else 3]):
            if x and x.data is not None and x.shape[-1:] == shape[1:]:
                reader.inputs[position] = replace(x, data=x.data[..., places.ravel()])
    for x in reached:
        _note(x, Layout(image.shape, order), layouts)
    return ops.reshape(image, shape)
