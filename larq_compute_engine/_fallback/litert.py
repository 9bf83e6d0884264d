"""Parts of a model on LiteRT, which is imported only when one is made."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np

from larq_compute_engine._graph import Graph, Shape, Tensor, schema, write
from larq_compute_engine._library import Unsupported
from larq_compute_engine._model import Array, Settings


def size_in_bytes(tensor: Tensor) -> int:
    if tensor.data is not None:
        return tensor.data.nbytes
    return tensor.size * (
        np.dtype(tensor.type).itemsize if tensor.type in schema.NUMPY_TYPES else 1
    )


def cells(graph: Graph) -> list[Tensor]:
    """The tensors in which fused recurrent ops, such as an LSTM, leave their state."""
    return [x for x in graph.tensors() if x.is_variable]


def estimate_memory(graph: Graph) -> int:
    """The constants, twice since LiteRT packs them, and the most tensors that are live at once."""
    tensors = [x for each in (graph, *graph.subgraphs) for x in each.tensors()]
    constants = {x for x in tensors if x.data is not None}
    passing = {x for op in graph.ops for x in op.outputs} - set(graph.outputs)
    lasting = sum(size_in_bytes(x) * (1 + (x in constants)) for x in tensors if x not in passing)
    last_use = {x: op for op in graph.ops for x in (*op.operands, *op.outputs) if x in passing}
    live = peak = 0
    for op in graph.ops:
        live += sum(size_in_bytes(x) for x in op.outputs if x in passing)
        peak = max(peak, live)
        live -= sum(size_in_bytes(x) for x in {*op.operands, *op.outputs} if last_use.get(x) is op)
    return lasting + peak


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise Unsupported(str(error)) from None


def _load(file: bytes, settings: Settings, delegate: bool) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType.AUTO if delegate else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    if settings.kernel_path == "reference":
        resolver = OpResolverType.BUILTIN_REF
    with _refusing():
        interpreter = Interpreter(
            model_content=file, num_threads=settings.threads, experimental_op_resolver_type=resolver
        )
        interpreter.allocate_tensors()
    return interpreter


def output_shapes(graph: Graph) -> list[Shape | None]:
    """None for one that is known only after a run. No tensor's memory is touched."""
    interpreter = _load(write(graph), Settings(), delegate=False)

    def shape_of(index: int) -> Shape | None:
        try:
            return tuple(interpreter.tensor(index)().shape)
        except ValueError:  # It has no memory yet.
            return None

    return [shape_of(details["index"]) for details in interpreter.get_output_details()]


def evaluate(graph: Graph) -> list[Array]:
    """The outputs of a graph of constants. XNNPACK would keep them to itself, as weights."""
    with _refusing():
        return LiteRtPart(graph, Settings(), delegate=False).run([])


class LiteRtPart:
    def __init__(self, graph: Graph, settings: Settings, delegate: bool = True) -> None:
        self._interpreter = interpreter = _load(write(graph), settings, delegate)
        self._inputs = [details["index"] for details in interpreter.get_input_details()]
        self._outputs = [details["index"] for details in interpreter.get_output_details()]
        self._shapes = [tensor.shape for tensor in graph.inputs]
        self._cells = [i for i, tensor in enumerate(graph.tensors()) if tensor.is_variable]

    def reset_state(self) -> None:
        if self._cells:
            self._interpreter.reset_all_variables()

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        interpreter = self._interpreter
        if (shapes := [array.shape for array in arrays]) != self._shapes:
            self._shapes = []  # In case that these are refused.
            state = {index: interpreter.get_tensor(index) for index in self._cells}
            for index, shape in zip(self._inputs, shapes, strict=True):
                interpreter.resize_tensor_input(index, np.array(shape, np.int32))
            interpreter.allocate_tensors()
            for index, values in state.items():  # Allocating has cleared them.
                interpreter.set_tensor(index, values)
            self._shapes = shapes
        for index, array in zip(self._inputs, arrays, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in self._outputs]


class StatefulPart:
    """One of the parts that share variables and tables, as the signatures of one interpreter do."""

    def __init__(self, runners: list[Any], position: int) -> None:
        self._runners, self._position = runners, position

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        results = self._runners[self._position](**{str(i): x for i, x in enumerate(arrays)})
        return [results[str(i)] for i in range(len(results))]


class StatefulParts:
    def __init__(
        self, graphs: Sequence[Graph], bodies: Sequence[Graph], settings: Settings
    ) -> None:
        self._file, self._keys = _with_signatures(graphs, bodies)
        self._settings = settings
        self._runners: list[Any] = []
        self.parts = [StatefulPart(self._runners, i) for i in range(len(graphs))]
        self.reset_state()

    def reset_state(self) -> None:
        """Loads them afresh, since nothing else runs the variables' initializers again."""
        # XNNPACK would give each part variables of its own.
        interpreter = _load(self._file, self._settings, delegate=False)
        with _refusing():
            self._runners[:] = map(interpreter.get_signature_runner, self._keys)


def _with_signatures(graphs: Sequence[Graph], bodies: Sequence[Graph]) -> tuple[bytes, list[str]]:
    """`bodies` are the model's loops and branches. Ops number them, so they keep their places."""
    from ai_edge_litert import schema_py_generated as tflite

    def numbered(tensors: Sequence[int] | None) -> list[Any]:
        listed = () if tensors is None else tensors
        return [tflite.TensorMapT(str(i), int(tensor)) for i, tensor in enumerate(listed)]

    first, *others = graphs
    model = tflite.ModelT.InitFromPackedBuf(write(replace(first, subgraphs=[*bodies, *others])))
    model.signatureDefs = [
        tflite.SignatureDefT(numbered(part.inputs), numbered(part.outputs), str(index), index)
        for index, part in enumerate(model.subgraphs)
        if not 1 <= index <= len(bodies)
    ]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), schema.IDENTIFIER)
    return bytes(builder.Output()), [signature.signatureKey for signature in model.signatureDefs]
