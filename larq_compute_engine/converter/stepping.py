"""A source model that runs node by node, so that the check can step in at each quantizer."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from larq_compute_engine._graph import Array
from larq_compute_engine.converter.comparing import Verdict, is_outside, trimmed
from larq_compute_engine.converter.passes.tidying import Tidied

Role = Literal["decides", "clips", "elementwise", "other"]
Values = dict[str, Array]


def role_of(kind: str, roles: Mapping[Role, Container[str]]) -> Role:
    return next((role for role, kinds in roles.items() if kind in kinds), "other")


@dataclass(frozen=True)
class Node:
    inputs: Sequence[str]
    """Only those that are computed. It holds its constants itself."""
    outputs: Sequence[str]
    run: Callable[[Sequence[Array]], Sequence[Array]]
    role: Role = "other"


@dataclass(frozen=True)
class Program:
    inputs: Sequence[str]
    outputs: Sequence[str]
    nodes: Sequence[Node]


class SteppedSource:
    def __init__(self, program: Program, tidied: Tidied, quantizers: Sequence[str]) -> None:
        self._program, self._quantizers, self._layouts = program, quantizers, tidied.layouts
        self._stands_for = {name: name for name in quantizers}
        self._stands_for |= {old: new for old, new in tidied.twins.items() if new in quantizers}
        self._producers = {name: node for node in program.nodes for name in node.outputs}

    def close(self) -> None:
        """Does nothing, as it holds only memory."""

    def run(self, inputs: Sequence[Array], ours: Sequence[Array], tolerance: float) -> Verdict:
        given = dict(zip(self._quantizers, ours, strict=True))
        unguided, _ = self._run(inputs, {})
        values, exact = self._run(inputs, given)
        differs, wrong = [], []
        for name in self._quantizers:
            differs.append(outside := is_outside(values[name], exact[name]))
            if outside.any():
                ends = (self._nudged(name, share, values) for share in (tolerance, -tolerance))
                outside = is_outside(values[name], exact[name], *(x for x in ends if x is not None))
            wrong.append(outside)
        outputs = self._program.outputs
        return Verdict([unguided[x] for x in outputs], [values[x] for x in outputs], differs, wrong)

    def _run(self, inputs: Sequence[Array], given: Mapping[str, Array]) -> tuple[Values, Values]:
        """Returns all values, and the source's own for those that ours have replaced."""
        values, replaced = dict(zip(self._program.inputs, inputs, strict=True)), Values()
        for node in self._program.nodes:
            results = node.run([values[name] for name in node.inputs])
            for name, result in zip(node.outputs, results, strict=True):
                values[name] = result
                if (quantizer := self._stands_for.get(name)) and quantizer in given:
                    replaced[name] = result
                    values[name] = self._laid_out(quantizer, given[quantizer], result)
        return values, replaced

    def _laid_out(self, quantizer: str, ours: Array, like: Array) -> Array:
        if layout := self._layouts.get(quantizer):
            is_whole = ours.size == like.size
            ours = (
                ours.reshape(layout.shape) if is_whole else _without_spare(ours, layout.shape, like)
            )
            ours = ours.transpose(layout.order)
        elif ours.size != like.size:
            ours = trimmed(ours, like.shape)
        return ours.reshape(like.shape).astype(like.dtype)

    def _nudged(self, name: str, share: float, values: Values, last: bool = True) -> Array | None:
        """Returns a value as it would be if the real number that decides it were a little off.

        After the `last` decision, a node may also read that number, as `y[x < 0] = -1` does.
        """
        node = self._producers.get(name)
        if node is None or node.role == "other":
            return None
        last &= node.role == "elementwise"
        inner = {}
        for each in node.inputs:
            found = None if each in self._stands_for else self._nudged(each, share, values, last)
            if found is not None:
                inner[each] = found
            elif not last:
                break
        if (inner and last) or inner.keys() == {*node.inputs}:
            return node.run([inner.get(each, values[each]) for each in node.inputs])[0]
        return self._run_shifted(node, share, values) if node.role == "decides" else None

    def _run_shifted(self, node: Node, share: float, values: Values) -> Array:
        first, *rest = (values[name] for name in node.inputs)
        # After a ReLU, a nudge would also move all the values that are clearly negative.
        if (before := self._producers.get(node.inputs[0])) and before.role == "clips":
            first = self._run_shifted(before, share, values)
        elif first.dtype.kind == "f":
            first = first + first.dtype.type(share) * np.abs(first[np.isfinite(first)]).max(
                initial=0
            )
        return node.run([first, *rest])[0]


def _without_spare(ours: Array, shape: Sequence[int], like: Array) -> Array:
    """Drops the spare bits, which follow each pixel's channels, or each flattened image."""
    return trimmed(ours, tuple(shape) if like.ndim == len(shape) else like.shape).reshape(shape)
