"""The interpreter, also known as `larq_compute_engine.testing`."""

import difflib
import operator
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from larq_compute_engine._library import Unsupported
from larq_compute_engine._model import (
    DEFAULT_MEMORY_LIMIT,
    Array,
    EngineModel,
    Model,
    ModelSource,
    Settings,
)
from larq_compute_engine.tflite.python.interpreter_base import Data, InterpreterBase, run_samples

if TYPE_CHECKING:  # Most programs never take a model apart, so it is imported late.
    from larq_compute_engine._graph import Graph

__all__ = ["Interpreter"]

_MAX_THREADS = 256
# With fewer for each thread, the last ones would leave the others idle for too long.
_SAMPLES_TO_SPREAD = 8


class Interpreter(InterpreterBase):
    """Runs a Larq model that has been converted to TFLite. Threads may share one.

    Args:
        flatbuffer_model: The bytes or the path of a `.tflite` file.
        num_threads: How many threads `predict` uses, at most 256. As in TFLite, -1 and 0 mean 1.
        use_reference_bconv: Run the plain, slow form of every op.
        use_indirect_bgemm: Has no effect: the default kernels run every mode.
        use_xnnpack: Has no effect: float ops always run on vector kernels.
        memory_limit: A model that needs more bytes than this is refused. The default is 4 GiB.

    Raises:
        RuntimeError: The model is invalid; it needs an op that the engine lacks, and the `litert`
            extra is not installed or lacks it too; or `LCE_ISA` names a path that this CPU lacks.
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
    ) -> None:
        threads = operator.index(num_threads)
        if not -1 <= threads <= _MAX_THREADS:
            raise ValueError(f"num_threads is {threads}; choose from 1 to {_MAX_THREADS}")
        if not 0 < operator.index(memory_limit) < 2**64:
            raise ValueError(f"memory_limit is {memory_limit}; give a positive number of bytes")
        kernel_path = "reference" if use_reference_bconv else None
        self._settings = Settings(max(threads, 1), kernel_path, memory_limit)
        if isinstance(flatbuffer_model, bytearray | memoryview):
            flatbuffer_model = bytes(flatbuffer_model)
        elif isinstance(flatbuffer_model, str | os.PathLike):
            flatbuffer_model = Path(flatbuffer_model).expanduser().absolute()
        self._source: bytes | Path = flatbuffer_model
        self._identity = _identity(self._source)
        self._replicas: list[Model] | None = None
        self._replica_count = min(self._settings.threads, os.cpu_count() or 1)
        super().__init__(self._load(self._source))
        self._probe: tuple[tuple[str, ...], Model] | None = None

    @property
    def kernel_path(self) -> str:
        """The kernels in use: one of `kernel_paths()`, or "reference"."""
        return self._model.kernel_path

    @property
    def tensor_names(self) -> list[str]:
        """The inputs and each op's results, in the order that they are computed."""
        return [tensor.name for tensor in self._graph().activations()]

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

    def _replicas_for(self, samples: int) -> Sequence[Model]:
        threads = self._replica_count
        if threads == 1 or samples < _SAMPLES_TO_SPREAD * threads:
            return ()
        if self._replicas is None:
            share = max(1, self._settings.memory_limit // (threads + 1))
            settings = Settings(1, self.kernel_path, share)
            replicas: list[Model] = []
            # Do without, if they would pass the limit, need LiteRT, or the file has gone.
            with suppress(RuntimeError, OSError):
                loaded: list[Model] = [EngineModel(self._source, settings) for _ in range(threads)]
                replicas = loaded if _identity(self._source) == self._identity else []
            self._replicas = replicas
        return self._replicas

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
            graph.outputs, graph.output_keys = [tensors[name] for name in names], []
            probe = self._probe = names, self._load(write(graph))
        return probe[1]

    def _graph(self) -> "Graph":
        from larq_compute_engine._graph import read

        graph = read(_contents(self._source))
        graph.make_names_unique()
        return graph

    def _load(self, source: bytes | Path) -> Model:
        try:
            return EngineModel(source, self._settings)
        except Unsupported as error:
            refusal = error
        from larq_compute_engine._fallback import load_split

        return load_split(_contents(source), refusal, self._settings)


def _contents(source: bytes | Path) -> bytes:
    return source if isinstance(source, bytes) else source.read_bytes()


def _identity(source: bytes | Path) -> tuple[int, ...]:
    """Changes if the file is rewritten."""
    if not isinstance(source, Path):
        return ()
    status = source.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
