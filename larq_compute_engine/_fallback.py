"""Runs a model that is beyond the engine, by handing the builtin ops that it lacks to LiteRT."""

import itertools
from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from larq_compute_engine._graph import Graph, Op, Tensor, read, schema, write
from larq_compute_engine._library import Unsupported, kernel_paths
from larq_compute_engine._model import Array, EngineModel, Model, Port, Settings

INSTALL = "pip install 'lce-engine[litert]'"


def load_split(file: bytes, refusal: Unsupported, settings: Settings) -> Model:
    """Raises the engine's refusal of the whole model again, if LiteRT would not help."""
    try:
        graph = read(file)
    except ValueError:
        raise refusal from None
    lacking = [op for op in graph.ops if not engine_runs(graph, op)]
    if not lacking or any(op.is_custom for op in lacking):
        raise refusal
    if find_spec("ai_edge_litert") is None:
        kinds = ", ".join(dict.fromkeys(op.kind for op in lacking))
        raise Unsupported(f"{refusal}. To run {kinds} on LiteRT instead: {INSTALL}")
    try:
        return _SplitModel(graph, set(lacking), settings)
    except (RuntimeError, ValueError) as error:
        raise Unsupported(f"{refusal}. LiteRT cannot help: {error}") from None


def engine_runs(graph: Graph, op: Op) -> bool:
    """Asks the engine, so that its rules are stated once."""
    has_fixed_inputs = not any(tensor.is_dynamic for tensor in graph.inputs)
    if not op.outputs or (has_fixed_inputs and any(x.is_dynamic for x in op.operands)):
        return False  # It sets a variable, or its shapes depend on the data.
    alone = graph.part([op], op.outputs)
    alone.subgraphs = []
    try:
        EngineModel(write(alone), Settings(kernel_path="reference"))
    except Unsupported:
        return False
    return True


def _port(tensor: Tensor) -> Port:
    if tensor.type not in schema.NUMPY_TYPES:
        raise Unsupported(f"tensor '{tensor.name}' is {tensor.type}, which NumPy cannot hold")
    scales = list(tensor.scales)
    return Port(
        name=tensor.name,
        values=np.broadcast_to(np.zeros((), tensor.type), tensor.shape),
        scale=scales[0] if len(scales) == 1 else scales or None,
        zero_point=tensor.zero_points[0] if tensor.zero_points else None,
    )


class _LiteRtPart:
    def __init__(self, graph: Graph, settings: Settings) -> None:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        is_plain = settings.kernel_path == "reference"
        resolver = OpResolverType.BUILTIN_REF if is_plain else OpResolverType.AUTO
        self._interpreter = interpreter = Interpreter(
            model_content=write(graph),
            num_threads=settings.threads,
            experimental_op_resolver_type=resolver,
        )
        interpreter.allocate_tensors()
        self._inputs = [details["index"] for details in interpreter.get_input_details()]
        self._outputs = [details["index"] for details in interpreter.get_output_details()]
        self._shapes = [tensor.shape for tensor in graph.inputs]
        self._has_state = any(tensor.is_variable for tensor in graph.tensors())

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        interpreter = self._interpreter
        if (shapes := [array.shape for array in arrays]) != self._shapes:
            for index, shape in zip(self._inputs, shapes, strict=True):
                interpreter.resize_tensor_input(index, shape)
            interpreter.allocate_tensors()
            self._shapes = shapes
        if self._has_state:  # One sample must not affect the next.
            interpreter.reset_all_variables()
        for index, array in zip(self._inputs, arrays, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in self._outputs]


class _SplitModel(Model):
    """Each run of neighbouring ops that belong to one engine is a model of its own."""

    def __init__(self, graph: Graph, lacking: set[Op], settings: Settings) -> None:
        super().__init__()
        self._graph = graph
        self.inputs = [_port(tensor) for tensor in graph.inputs]
        self.outputs = [_port(tensor) for tensor in graph.outputs]
        self.kernel_path = settings.kernel_path or kernel_paths()[-1]
        self._parts: list[tuple[Graph, EngineModel | _LiteRtPart]] = []

        needed = set(graph.outputs)
        runs = [(key, list(ops)) for key, ops in itertools.groupby(graph.ops, lacking.__contains__)]
        for is_lacking, ops in reversed(runs):
            part = graph.part(ops, (x for op in ops for x in op.outputs if x in needed))
            needed.update(part.inputs)
            if is_lacking:
                self._parts.insert(0, (part, _LiteRtPart(part, settings)))
            elif part.outputs:
                part.subgraphs = []
                model = EngineModel(write(part), settings)
                self._parts.insert(0, (part, model))
                self.kernel_path = model.kernel_path

    def _run(self, arrays: Sequence[Array]) -> list[Array]:
        graph = self._graph
        values = {x: x.data for x in graph.outputs if x.data is not None}
        for tensor, array in zip(graph.inputs, arrays, strict=True):
            values[tensor] = np.array(array, tensor.type, order="C")
        for part, model in self._parts:
            results = model.run([values[tensor] for tensor in part.inputs])
            values.update(zip(part.outputs, results, strict=True))
        return [values[tensor] for tensor in graph.outputs]
