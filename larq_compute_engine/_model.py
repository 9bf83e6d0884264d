"""A loaded model, with its inputs and outputs as NumPy arrays."""

import ctypes
import os
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from larq_compute_engine import _library

Array = npt.NDArray[Any]
InputShape = tuple[str | None, tuple[int, ...] | None]
"""As `lce_shape` in lce.h: an input's name or else its position, and its sizes or the file's."""

DEFAULT_MEMORY_LIMIT = 4 << 30
_DTYPES = {0: np.float32, 2: np.int32, 3: np.uint8, 4: np.int64, 6: np.bool_, 9: np.int8}


@dataclass(frozen=True)
class Port:
    """An input or output. `values` is the engine's own memory, and dies with the model."""

    name: str
    values: Array
    scale: float | list[float] | None
    zero_point: int | None

    @classmethod
    def of(cls, name: bytes, tensor: _library.Tensor) -> "Port":
        memory = (ctypes.c_char * tensor.bytes).from_address(tensor.data)
        values: Array = np.frombuffer(memoryview(memory), _DTYPES[tensor.type])
        scales = tensor.scales[: tensor.num_scales]
        return cls(
            name=_library.text(name),
            values=values.reshape(tensor.shape[: tensor.rank]),
            scale=scales[0] if len(scales) == 1 else scales or None,
            zero_point=tensor.zero_points[0] if scales else None,
        )


@dataclass(frozen=True)
class Settings:
    threads: int = 1
    kernel_path: str | None = None
    memory_limit: int = DEFAULT_MEMORY_LIMIT
    input_shapes: tuple[InputShape, ...] = ()
    stateful: bool | None = None


class Model:
    """Runs one set of inputs at a time, whichever threads ask."""

    inputs: list[Port]
    outputs: list[Port]
    kernel_path: str
    memory_used: int
    """The bytes that count against the memory limit."""
    has_state = False
    """Each run leaves something for the next."""
    keeps_samples_apart = False
    """It has been seen that one sample of a batch does not affect the others."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        _live_models.add(self)

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        """Run once on arrays that have exactly the inputs' shapes, and their types or any float."""
        self.check(arrays)
        with self._lock:
            return self._run(arrays)

    def _run(self, arrays: Sequence[Array]) -> list[Array]:
        raise NotImplementedError

    def reset_state(self) -> None:
        with self._lock:
            self._reset_state()

    def _reset_state(self) -> None:
        """The engine's own ops keep none."""

    def check(self, arrays: Sequence[Array]) -> None:
        if len(arrays) != len(self.inputs):
            raise RuntimeError(
                f"the model has {len(self.inputs)} inputs, but got {len(arrays)}; "
                "pass one array for each"
            )
        for port, array in zip(self.inputs, arrays, strict=True):
            expected = port.values
            if array.dtype != expected.dtype and not array.dtype.kind == expected.dtype.kind == "f":
                remedy = (
                    f"convert it with .astype('{expected.dtype}')"
                    if port.scale is None
                    else "quantize it with input_scales and input_zero_points"
                )
                raise RuntimeError(
                    f"input '{port.name}' must be {expected.dtype}, not {array.dtype}; {remedy}"
                )
            if array.shape != expected.shape:
                remedy = (
                    "for another size, load the model with input_shapes"
                    if array.ndim == expected.ndim
                    else "the first axis of what you pass counts samples, even if there is only one"
                )
                raise RuntimeError(
                    f"input '{port.name}' has shape {expected.shape}, but what you passed makes "
                    f"{array.shape}; {remedy}"
                )


def _shape_of(given: InputShape) -> _library.Shape:
    name, sizes = given
    return _library.Shape(
        name=None if name is None else name.encode(errors="replace"),
        rank=len(sizes or ()),
        sizes=None if sizes is None else (ctypes.c_int32 * len(sizes))(*sizes),
    )


class EngineModel(Model):
    def __init__(self, file: bytes, settings: Settings) -> None:
        super().__init__()
        engine = _library.library()
        shapes = [_shape_of(given) for given in settings.input_shapes]
        options = _library.Options(
            struct_size=ctypes.sizeof(_library.Options),
            num_threads=settings.threads,
            kernel_path=settings.kernel_path.encode() if settings.kernel_path else None,
            memory_limit=settings.memory_limit,
            input_shapes=(_library.Shape * len(shapes))(*shapes),
            num_input_shapes=len(shapes),
        )
        self._handle = handle = ctypes.c_void_p()
        _library.check(engine.lce_create(file, len(file), options, handle))
        # Not at exit, when a daemon thread may still be running the model.
        weakref.finalize(self, engine.lce_destroy, handle).atexit = False
        self.kernel_path = _library.text(engine.lce_kernel_path(handle))
        self.memory_used = engine.lce_memory_used(handle)
        self.inputs = [
            Port.of(engine.lce_input_name(handle, i), engine.lce_input(handle, i).contents)
            for i in range(engine.lce_input_count(handle))
        ]
        self.outputs = [
            Port.of(engine.lce_output_name(handle, i), engine.lce_output(handle, i).contents)
            for i in range(engine.lce_output_count(handle))
        ]

    def _run(self, arrays: Sequence[Array]) -> list[Array]:
        for port, array in zip(self.inputs, arrays, strict=True):
            port.values[...] = array
        _library.check(_library.library().lce_invoke(self._handle))
        return [port.values.copy() for port in self.outputs]


_live_models: weakref.WeakSet[Model] = weakref.WeakSet()


def _replace_locks() -> None:
    """A thread that held a lock at a fork does not exist in the child, and cannot release it."""
    for model in _live_models:
        model._lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_locks)
