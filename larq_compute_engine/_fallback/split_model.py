"""A model in which each run of neighbouring ops that belong to one engine is a model of its own."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Protocol

import numpy as np

from larq_compute_engine._fallback import litert
from larq_compute_engine._fallback.plan import Budget, Plan, Runner, input_names
from larq_compute_engine._graph import Graph, Tensor, schema, write
from larq_compute_engine._library import Unsupported
from larq_compute_engine._model import Array, EngineModel, Model, Port, Settings


class _Part(Protocol):
    def run(self, arrays: Sequence[Array]) -> list[Array]: ...


class _LatePart:
    """Loads its ops on the engine whenever other shapes arrive."""

    def __init__(self, graph: Graph, settings: Settings, budget: Budget) -> None:
        for tensor in graph.inputs:
            tensor.signature = (-1,) * len(tensor.shape)
        self._file, self._settings, self._budget = write(graph), settings, budget
        self._model: EngineModel | None = None

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        shapes = [array.shape for array in arrays]
        if self._model and shapes != [port.values.shape for port in self._model.inputs]:
            self._budget.used -= self._model.memory_used
            self._model = None
        if not self._model:
            settings = replace(self._settings, input_shapes=tuple((None, s) for s in shapes))
            self._model = self._budget.load(self._file, settings)
            self._budget.spend(self._model.memory_used)
        return self._model.run(arrays)


def _port(name: str, tensor: Tensor) -> Port:
    if tensor.type not in schema.NUMPY_TYPES:
        raise Unsupported(f"tensor '{tensor.name}' is {tensor.type}, which NumPy cannot hold")
    scales = list(tensor.scales)
    return Port(
        name=name,
        values=np.broadcast_to(np.zeros((), tensor.type), tensor.shape),
        scale=scales[0] if len(scales) == 1 else scales or None,
        zero_point=tensor.zero_points[0] if tensor.zero_points else None,
    )


def _split(plan: Plan) -> list[tuple[Runner, Graph]]:
    graph = plan.graph
    # A handle only names a variable or a table, so every part that needs one makes its own.
    handles = [op for op in graph.ops if op.kind in ("HASHTABLE", "VAR_HANDLE")]
    others = (op for op in graph.ops if op not in handles)
    runs = [(runner, list(ops)) for runner, ops in groupby(others, plan.runners.__getitem__)]
    parts = []
    needed = set(graph.outputs)
    for runner, ops in reversed(runs):
        outputs = [x for op in ops for x in op.outputs if x in needed]
        if outputs or runner is Runner.STATEFUL_LITERT:
            own = [handle for handle in handles if any(handle.output in op.inputs for op in ops)]
            part = plan.part([*own, *ops], outputs)
            needed.update(part.inputs)
            parts.append((runner, part))

    users = Counter(x for _, part in parts for x in part.tensors())
    for handle in handles:
        del users[handle.output]
    for tensor, count in (users + Counter(graph.outputs)).items():
        if count > 1 and (tensor.is_variable or tensor.type in ("resource", "variant")):
            raise Unsupported(
                f"the state '{tensor.name}' would have to leave LiteRT; make it an input and an "
                "output of the model"
            )
    return parts[::-1]


def _keeps_state(graph: Graph, stateful: bool | None) -> bool:
    """Variables are meant to last. A fused op looks the same whether its state should or not."""
    if stateful and any(map(litert.cells, graph.subgraphs)):
        raise RuntimeError(
            "LiteRT cannot keep the state of a recurrent op inside a loop or a branch; make it an "
            "input and an output of the model"
        )
    if stateful is not None:
        return stateful
    if (cells := litert.cells(graph)) and not graph.resets_state:
        raise RuntimeError(
            f"the model has state, in '{cells[0].name}', and its file does not say for how long. "
            "Pass stateful=True if each call continues from the last, as for the frames of a "
            "stream and as in LiteRT, or stateful=False if each sample is a whole sequence"
        )
    return not cells


class SplitModel(Model):
    def __init__(self, plan: Plan, settings: Settings) -> None:
        super().__init__()
        graph, budget = plan.graph, plan.budget
        settings = replace(settings, input_shapes=())
        output_names = graph.output_keys or [tensor.name for tensor in graph.outputs]
        self.inputs = list(map(_port, input_names(graph), graph.inputs))
        self.outputs = list(map(_port, output_names, graph.outputs))
        self.kernel_path = plan.kernel_path
        self._inputs, self._outputs = graph.inputs, graph.outputs

        parts = _split(plan)
        writes = any(
            op.kind == "ASSIGN_VARIABLE" for each in (graph, *graph.subgraphs) for op in each.ops
        )
        keeps_state = _keeps_state(graph, settings.stateful)
        self.has_state = keeps_state and (writes or bool(litert.cells(graph)))
        self._starts_afresh = not keeps_state

        # All that can be counted is, before anything is loaded.
        copied = [*graph.inputs, *(x for _, part in parts for x in part.outputs)]
        budget.spend(sum(map(litert.size_in_bytes, copied)))
        for runner, part in parts:
            if runner in (Runner.LITERT, Runner.STATEFUL_LITERT):
                budget.spend(litert.estimate_memory(part))

        self._resets: list[Callable[[], None]] = []
        if sharing := [part for runner, part in parts if runner is Runner.STATEFUL_LITERT]:
            shared = litert.StatefulParts(sharing, graph.subgraphs, settings)
            loaded = iter(shared.parts)
            if writes:
                self._resets.append(shared.reset_state)
        self._parts: list[tuple[list[Tensor], _Part, list[Tensor]]] = []
        for runner, part in parts:
            model: _Part
            match runner:
                case Runner.ENGINE:
                    model = engine = budget.load(write(part), settings)
                    budget.spend(engine.memory_used)
                case Runner.LATE_ENGINE:
                    model = _LatePart(part, settings, budget)
                case Runner.LITERT:
                    model = alone = litert.LiteRtPart(part, settings)
                    self._resets.append(alone.reset_state)
                case Runner.STATEFUL_LITERT:
                    model = next(loaded)
            self._parts.append((part.inputs, model, part.outputs))
        self.memory_used = budget.used

    def _reset_state(self) -> None:
        for reset in self._resets:
            reset()

    def _run(self, arrays: Sequence[Array]) -> list[Array]:
        if self._starts_afresh:
            self._reset_state()
        values = {x: x.data.copy() for x in self._outputs if x.data is not None}
        for tensor, array in zip(self._inputs, arrays, strict=True):
            values[tensor] = np.array(array, tensor.type, order="C")
        for inputs, model, outputs in self._parts:
            values.update(zip(outputs, model.run([values[x] for x in inputs]), strict=True))
        return [values[tensor] for tensor in self._outputs]
