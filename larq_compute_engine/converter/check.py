"""Compares a converted model with its source, layer by layer.

In a deep binary network, one rounding error can flip a sign, and that changes all that follows. So
the source is made to continue from the converted model's values after each quantizer. Those must be
what the source's own quantizer gives for its input, or for an input within the tolerance of it.

For an int8 model, that is done with the graph from before its ops became int8, and `int8_check`
then holds those ops to that graph.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from larq_compute_engine._graph import Array, Graph, Origin, Tensor, read
from larq_compute_engine.converter.comparing import (
    FLOAT_TOLERANCE,
    Count,
    Mismatch,
    real,
    relative_error,
)
from larq_compute_engine.converter.int8_check import Int8Check
from larq_compute_engine.converter.passes.ops import unpack_bits
from larq_compute_engine.converter.passes.values import quantize
from larq_compute_engine.converter.running import Runner
from larq_compute_engine.converter.sources import Source

__all__ = ["FLOAT_TOLERANCE", "Agreement", "Mismatch", "check"]

_RANDOM_SAMPLES = 2
# Of one quantizer's values. Chance brings about one in a million within rounding error of a step.
_MANY_TIES = 1e-3
# For open axes. The second is a multiple of most networks' total stride.
_BATCH, _SIZE = 2, 64


@dataclass
class Agreement:
    """Each error is a fraction of the output's largest value."""

    quantizers: int
    output_error: float = 0
    """Where the source continues from the result's quantizers."""
    end_to_end_error: float = 0
    """Where each runs on its own."""
    error_from_ties: float = 0
    """The same, before any op became int8."""
    forgiven: Count = field(default_factory=Count)
    """The quantizers' values that differ from the source's, as their inputs all but tie."""
    worst_quantizer: str = ""
    """The one with the greatest share of those, if it has more than chance explains."""
    int8_signs: Count | None = None
    """The binarizers' int8 inputs whose signs are not the float op's. None if nothing is int8."""


def check(
    source: Source,
    graph: Graph,
    file: bytes,
    batches: Iterable[Sequence[Array]] | None = None,
) -> Agreement:
    """Runs both, by default on seeded random inputs. `file` is the graph, written.

    Raises Mismatch.
    """
    exact = graph.unrounded or graph
    quantizers = _quantizers(exact)
    run_exact = Runner(exact, [*chain(*quantizers.values()), *exact.outputs])
    written = read(file)
    run_file = Runner(written, written.outputs)
    check_int8 = graph.unrounded and Int8Check(graph, graph.unrounded)

    agreement = Agreement(len(quantizers))
    forgiven = dict.fromkeys(quantizers, Count())
    with closing(source.reference(list(quantizers))) as reference:
        for batch in _random_batches(exact) if batches is None else batches:
            stored = list(map(_stored, graph.inputs, batch))
            inputs = list(map(real, graph.inputs, stored))
            found = run_exact(inputs)
            ours = [_unpacked(parts, found) for parts in quantizers.values()]
            verdict = reference.run(inputs, ours, FLOAT_TOLERANCE)
            for node, differs, wrong in zip(
                quantizers, verdict.differs, verdict.wrong, strict=True
            ):
                if wrong.any():
                    name = source.readable(node)
                    raise Mismatch(f"{wrong.sum()} of the {wrong.size} values of {name} differ")
                forgiven[node] += Count.of(differs)
            for key, x, right in zip(graph.output_keys, exact.outputs, verdict.guided, strict=True):
                if not (error := relative_error(real(x, found[x]), right)) <= FLOAT_TOLERANCE:
                    raise Mismatch(f"output '{key}' is off by {error:.1e} of its largest value")
                agreement.output_error = max(agreement.output_error, error)
            if check_int8:
                agreement.int8_signs = check_int8(stored) + (agreement.int8_signs or Count())
            results = run_file(stored)
            for x, before, right in zip(
                written.outputs, exact.outputs, verdict.unguided, strict=True
            ):
                error = relative_error(real(before, found[before]), right)
                agreement.error_from_ties = max(agreement.error_from_ties, error)
                error = relative_error(real(x, results[x]), right)
                agreement.end_to_end_error = max(agreement.end_to_end_error, error)
    agreement.forgiven = sum(forgiven.values(), Count())
    shares = {node: count.changed / count.total for node, count in forgiven.items() if count.total}
    if max(shares.values(), default=0) >= _MANY_TIES:
        agreement.worst_quantizer = source.readable(max(shares, key=shares.__getitem__))
    return agreement


def _random_batches(graph: Graph) -> Iterator[list[Array]]:
    random = np.random.default_rng(0)

    def values(x: Tensor) -> Array:
        sizes = enumerate(x.signature or x.shape)
        shape = [size if size >= 0 else _SIZE if axis else _BATCH for axis, size in sizes]
        if x.type == "float32":
            return random.normal(size=shape).astype(np.float32)
        # Other integers may be indices, which must be in range.
        return random.integers(0, 256 if x.type == "uint8" else 2, shape).astype(x.type)

    return ([values(x) for x in graph.inputs] for _ in range(_RANDOM_SAMPLES))


def _stored(x: Tensor, values: Array) -> Array:
    return np.asarray(quantize(values, x), x.type) if x.scales else values


def _quantizers(graph: Graph) -> dict[str, list[Tensor]]:
    """For each node, the tensors that hold its values between them."""
    forms: dict[Origin, dict[int, Tensor]] = {}
    for tensor in graph.activations():
        if origin := tensor.origin:
            forms.setdefault(replace(origin, part=0), {})[origin.part] = tensor
    return {origin.node: list(parts.values()) for origin, parts in forms.items()}


def _unpacked(parts: list[Tensor], found: dict[Tensor, Array]) -> Array:
    """Packed values may come back with their spare bits."""
    origin = parts[0].origin
    if not origin or not origin.levels:
        return real(parts[0], found[parts[0]])
    weights = origin.plane_weights
    words = np.stack([found[x].reshape(-1, x.shape[-1]) for x in parts], axis=1)
    words = words.reshape(len(words), len(parts) * len(weights), -1)
    bits = unpack_bits(words, origin.channels or 32 * words.shape[-1])
    steps = np.einsum("rpc,p->rc", bits, np.array(weights * len(parts), np.int8))
    first, second = origin.levels
    is_binary = weights == (1,) and len(parts) == 1
    return (
        np.where(steps, second, first) if is_binary else first + (second - first) * steps
    ).astype(np.float32)
