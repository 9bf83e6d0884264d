"""The interpreter, with upstream's arguments and properties."""

import difflib
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from larq_compute_engine._library import Unsupported
from larq_compute_engine._model import (
    DEFAULT_MEMORY_LIMIT,
    Array,
    EngineModel,
    InputShape,
    Model,
    Settings,
)
from larq_compute_engine._samples import Data, run_samples

if TYPE_CHECKING:  # Most programs never take a model apart, so it is imported late.
    from larq_compute_engine._graph import Graph

ModelSource = bytes | bytearray | memoryview | str | os.PathLike[str]
InputShapes = Sequence[Sequence[int] | None] | Mapping[str, Sequence[int] | None]

_MAX_THREADS = 256
_MAX_FILE_BYTES = 2**31 - 1
# With fewer for each thread, the last ones would leave the others idle for too long.
_BATCHES_TO_SPREAD = 8


class InterpreterBase:
    """The base of `Interpreter`. Each property is a list, with an item for each tensor."""

    def __init__(self, model: Model) -> None:
        self._model = model

    @property
    def input_names(self) -> list[str]:
        """The names in the model's signature, such as Keras's, or else the tensors' own."""
        return [port.name for port in self._model.inputs]

    @property
    def input_types(self) -> list[np.dtype[Any]]:
        """NumPy dtypes. A bit-packed tensor is int32."""
        return [port.values.dtype for port in self._model.inputs]

    @property
    def input_shapes(self) -> list[tuple[int, ...]]:
        """Shapes, with the batch axis."""
        return [port.values.shape for port in self._model.inputs]

    @property
    def input_scales(self) -> list[float | list[float] | None]:
        """Quantization scales: a list if there is one for each channel, None if unquantized."""
        return [port.scale for port in self._model.inputs]

    @property
    def input_zero_points(self) -> list[int | None]:
        """Quantization zero points; None if unquantized."""
        return [port.zero_point for port in self._model.inputs]

    @property
    def output_names(self) -> list[str]:
        """As `input_names`."""
        return [port.name for port in self._model.outputs]

    @property
    def output_types(self) -> list[np.dtype[Any]]:
        """As `input_types`."""
        return [port.values.dtype for port in self._model.outputs]

    @property
    def output_shapes(self) -> list[tuple[int, ...]]:
        """As `input_shapes`."""
        return [port.values.shape for port in self._model.outputs]

    @property
    def output_scales(self) -> list[float | list[float] | None]:
        """As `input_scales`."""
        return [port.scale for port in self._model.outputs]

    @property
    def output_zero_points(self) -> list[int | None]:
        """As `input_zero_points`."""
        return [port.zero_point for port in self._model.outputs]

    def predict(self, x: Data, verbose: int = 0) -> Array | list[Array]:
        """Run the model on each sample, and join the results on the first axis.

        Args:
            x: An array whose first axis counts samples; a list of such arrays, one for each
                input, or a dict of them by `input_names`; or an iterator of unbatched samples,
                each an array, a sequence or a dict. There may be any number of samples, whatever
                the model's batch size. A float input takes floats of any width. Anything with
                `__array__`, such as a PyTorch tensor, serves as an array.
            verbose: 1 or more shows a progress bar.

        Returns:
            An array, or a list in the order of `output_names` if there are several outputs.

        Raises:
            ValueError: `x` has none of those forms, or names that are not the inputs'.
            RuntimeError: A type, a shape or the number of inputs is not the model's.
        """
        outputs = run_samples(self._model, x, verbose, self._replicas_for)
        return outputs[0] if len(outputs) == 1 else outputs

    def reset_state(self) -> None:
        """Return to the state that the model was loaded with, as for a new stream."""
        self._model.reset_state()

    def _replicas_for(self, batches: int) -> Sequence[Model]:
        return ()


class Interpreter(InterpreterBase):
    """Runs a Larq model that has been converted to TFLite. Threads may share one.

    A pickle of it holds the model and the arguments, and loads the model afresh.

    Args:
        flatbuffer_model: The bytes or the path of a `.tflite` file.
        num_threads: How many threads `predict` uses, at most 256. As in TFLite, -1 and 0 mean 1.
        use_reference_bconv: Run the plain, slow form of every op.
        use_indirect_bgemm: Has no effect: the default kernels run every mode.
        use_xnnpack: Has no effect: float ops always run on vector kernels.
        memory_limit: A model that needs more bytes than this is refused. The default is 4 GiB.
        input_shapes: A shape for each input, batch axis included, or a dict of them by name. An
            input that has none keeps the file's, in which an open axis is 1.
        stateful: Whether each batch continues from the state that the last one left, as the frames
            of a stream do, or starts afresh. It is needed only for a fused recurrent op, such as
            an LSTM, in a file from another converter.

    Raises:
        RuntimeError: The model is invalid, or cannot take `input_shapes`; it needs `stateful`; it
            needs an op that the engine lacks, and the `litert` extra is not installed or lacks it
            too; or `LCE_ISA` names a path that this CPU lacks.
    """

    def __init__(
        self,
        flatbuffer_model: ModelSource,
        num_threads: int = 1,
        use_reference_bconv: bool = False,
        use_indirect_bgemm: bool = False,
        use_xnnpack: bool = False,
        *,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
        input_shapes: InputShapes | None = None,
        stateful: bool | None = None,
    ) -> None:
        threads = operator.index(num_threads)
        if not -1 <= threads <= _MAX_THREADS:
            raise ValueError(f"num_threads is {threads}; choose from 1 to {_MAX_THREADS}")
        if not 0 < operator.index(memory_limit) < 2**64:
            raise ValueError(f"memory_limit is {memory_limit}; give a positive number of bytes")
        if stateful not in (None, True, False):
            raise ValueError(f"stateful is {stateful!r}; pass True or False")
        kernel_path = "reference" if use_reference_bconv else None
        shapes = _parse_shapes(input_shapes)
        settings = Settings(max(threads, 1), kernel_path, memory_limit, shapes, stateful)
        if isinstance(flatbuffer_model, bytes | bytearray | memoryview):
            self._start(bytes(flatbuffer_model), settings)
        elif isinstance(flatbuffer_model, str | os.PathLike):
            path = Path(flatbuffer_model).expanduser().absolute()
            try:
                self._start(_read(path), settings)
            except RuntimeError as error:
                raise type(error)(f"{path}: {error}") from None
        else:
            kind = type(flatbuffer_model).__name__
            raise TypeError(f"pass the bytes or the path of a .tflite file, not {kind}")

    def _start(self, file: bytes, settings: Settings) -> None:
        super().__init__(_load(file, settings))
        # Every later copy of the model is made from these bytes, since a file may change.
        self._file, self._settings = file, settings
        self._replicas: list[Model] | None = None
        self._replica_count = min(settings.threads, os.cpu_count() or 1)
        self._probe: tuple[tuple[str, ...], Model] | None = None

    def __getstate__(self) -> dict[str, Any]:
        loaded = ("_model", "_replicas", "_replica_count", "_probe")
        return {name: value for name, value in vars(self).items() if name not in loaded}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start(self._file, self._settings)

    @property
    def kernel_path(self) -> str:
        """The kernels in use: one of `kernel_paths()`, or "reference"."""
        return self._model.kernel_path

    @property
    def tensor_names(self) -> list[str]:
        """The inputs and each op's results, in the order that they are computed."""
        from larq_compute_engine._graph.schema import NUMPY_TYPES

        return [x.name for x in self._graph().activations() if x.type in NUMPY_TYPES]

    def predict_tensors(
        self, x: Data, names: str | Iterable[str] | None = None, verbose: int = 0
    ) -> dict[str, Array]:
        """As `predict`, but return the named ones of `tensor_names`, or all of them.

        Each has the type that the model gives it, so a binarized one is packed into int32.
        """
        chosen = (
            self.tensor_names if names is None else [names] if isinstance(names, str) else names
        )
        wanted = tuple(chosen)
        results = run_samples(self._exposing(wanted), x, verbose) if wanted else []
        return dict(zip(wanted, results, strict=True))

    def reset_state(self) -> None:
        """Return to the state that the model was loaded with, in `predict_tensors` too."""
        super().reset_state()
        if probe := self._probe:
            probe[1].reset_state()

    def _replicas_for(self, batches: int) -> Sequence[Model]:
        threads, model = self._replica_count, self._model
        if threads == 1 or batches < _BATCHES_TO_SPREAD * threads:
            return ()
        if self._replicas is None and isinstance(model, EngineModel):
            from larq_compute_engine._replicas import load_replicas

            spare = self._settings.memory_limit - model.memory_used
            settings = replace(self._settings, kernel_path=self.kernel_path, memory_limit=spare)
            self._replicas = load_replicas(self._file, settings, threads)
        return self._replicas or ()

    def _exposing(self, names: tuple[str, ...]) -> Model:
        """A second copy of the model, as the first fuses ops and reuses their memory."""
        from larq_compute_engine._graph import write

        if (probe := self._probe) is None or probe[0] != names:
            graph = self._graph()
            tensors = {tensor.name: tensor for tensor in (*graph.activations(), *graph.outputs)}
            for name in names:
                if name not in tensors:
                    close = difflib.get_close_matches(str(name), tensors, n=1)
                    remedy = f"did you mean '{close[0]}'?" if close else "see tensor_names"
                    raise ValueError(f"the model has no tensor named {name!r}; {remedy}")
            graph.outputs, graph.output_keys = [tensors[name] for name in names], list(names)
            graph.input_keys = self.input_names
            shapes = tuple((None, shape) for shape in self.input_shapes)
            settings = replace(self._settings, input_shapes=shapes)
            probe = self._probe = names, _load(write(graph), settings)
        return probe[1]

    def _graph(self) -> "Graph":
        from larq_compute_engine._graph import read

        graph = read(self._file)
        graph.make_names_unique()
        return graph


def _load(file: bytes, settings: Settings) -> Model:
    try:
        return EngineModel(file, settings)
    except Unsupported as error:
        refusal = error
    from larq_compute_engine._fallback import load_split

    return load_split(file, refusal, settings)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            if stream.peek(8)[4:8] != b"TFL3":
                return stream.read(
                    8
                )  # Enough for the engine to say what it is, and it may be huge.
            size = os.fstat(stream.fileno()).st_size
            if size >= _MAX_FILE_BYTES:
                raise RuntimeError("models of 2 GiB or more are not supported")
            return stream.read(size or -1)  # A pipe has no size.
    except (IsADirectoryError, PermissionError) as error:
        raise RuntimeError(
            f"cannot read the file: {error.strerror}; check the path of the .tflite model"
        ) from None


def _parse_shapes(shapes: InputShapes | None) -> tuple[InputShape, ...]:
    def sizes_of(shape: Sequence[int] | None) -> tuple[int, ...] | None:
        sizes = None if shape is None else tuple(map(operator.index, shape))
        if not all(0 < size < 2**31 for size in sizes or ()):
            raise TypeError
        return sizes

    try:
        if isinstance(shapes, Mapping):
            return tuple((str(name), sizes_of(shape)) for name, shape in shapes.items())
        return () if shapes is None else tuple((None, sizes_of(shape)) for shape in shapes)
    except TypeError:
        raise ValueError(
            f"input_shapes is {shapes!r}; give a list with a shape of positive sizes for each "
            "input, such as [(1, 480, 640, 3)], or a dict of such shapes by name"
        ) from None
