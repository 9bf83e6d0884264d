"""What the converter needs of a model, whichever framework it comes from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from larq_compute_engine._graph import Array, Graph, Tensor
from larq_compute_engine.converter.comparing import Verdict
from larq_compute_engine.converter.passes.tidying import tidy
from larq_compute_engine.converter.stepping import Program, SteppedSource


class Reference(Protocol):
    """The source, made to go on from our values after each of some quantizers."""

    def run(self, inputs: Sequence[Array], ours: Sequence[Array], tolerance: float) -> Verdict: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Source:
    ports: Sequence[Tensor]
    """Its inputs."""
    float_graph: Callable[[], Graph]
    """Gives it anew, in TFLite's float ops."""
    quantized_layers: Sequence[str]
    reference: Callable[[list[str]], Reference]
    readable: Callable[[str], str]
    """Gives a node's name as the model's author would know it."""
    zero_cost: float = 1
    """How many times the binary work it takes, because its signs keep their zeros."""


def exported(
    graph: Graph, program: Program, readable: Callable[[str], str], zero_is_positive: bool
) -> Source:
    """Returns the source for an exporter's graph, whose origins are the program's values."""
    tidied = tidy(graph, zero_is_positive)
    reference = partial(SteppedSource, program, tidied)
    layers = tidied.quantized_layers
    return Source(graph.inputs, graph.copy, layers, reference, readable, tidied.zero_cost)
