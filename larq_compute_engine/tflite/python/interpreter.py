"""The interpreter, also known as `larq_compute_engine.testing`."""

import operator

from larq_compute_engine._model import Model, ModelSource
from larq_compute_engine.tflite.python.interpreter_base import InterpreterBase

__all__ = ["Interpreter"]

_MAX_THREADS = 256


class Interpreter(InterpreterBase):
    """Runs a Larq model that has been converted to TFLite. Threads may share one.

    Args:
        flatbuffer_model: The bytes or the path of a `.tflite` file.
        num_threads: How many threads run each sample, at most 256. As in TFLite, -1 and 0 mean 1.
        use_reference_bconv: Run the plain, slow form of every op.
        use_indirect_bgemm: Has no effect: the default kernels run every mode.
        use_xnnpack: Has no effect: float ops always run on vector kernels.

    Raises:
        RuntimeError: The model is invalid or needs an op that the engine lacks, or `LCE_ISA` names
            a kernel path that this CPU lacks.
    """

    def __init__(
        self,
        flatbuffer_model: ModelSource,
        num_threads: int = 1,
        use_reference_bconv: bool = False,
        use_indirect_bgemm: bool = False,
        use_xnnpack: bool = False,
    ) -> None:
        threads = operator.index(num_threads)
        if not -1 <= threads <= _MAX_THREADS:
            raise ValueError(f"num_threads is {threads}; choose from 1 to {_MAX_THREADS}")
        kernel_path = "reference" if use_reference_bconv else None
        super().__init__(Model(flatbuffer_model, max(threads, 1), kernel_path))

    @property
    def kernel_path(self) -> str:
        """The kernels in use: one of `kernel_paths()`, or "reference"."""
        return self._model.kernel_path
