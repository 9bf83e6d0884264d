"""Upstream's properties and `predict`, over a loaded model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from larq_compute_engine._model import Array, Model

__all__ = ["InterpreterBase"]

Data = Array | list[Array] | Iterator[Array | Sequence[Array]]


def _samples(x: Data) -> tuple[Iterable[Sequence[Array]], int | None]:
    """Each sample as one unbatched array for each input, and how many there are, if known."""
    if isinstance(x, Iterator):
        return (item if isinstance(item, list | tuple) else [item] for item in x), None
    arrays = x if isinstance(x, list) else [x]
    if not arrays or not all(isinstance(array, np.ndarray) and array.ndim for array in arrays):
        raise ValueError(
            "x must be a NumPy array whose first axis counts samples, a list of one such array "
            f"for each input, or an iterator over samples; this {type(x).__name__} is none of those"
        )
    counts = [len(array) for array in arrays]
    if len(set(counts)) > 1:
        raise ValueError(f"the inputs must have the same number of samples, but have {counts}")
    return zip(*arrays, strict=True), counts[0]


def run_samples(
    model: Model, x: Data, verbose: int, replicas: Callable[[int], Sequence[Model]] = lambda _: ()
) -> list[Array]:
    """`replicas` gives the copies of `model`, if any, to spread so many samples over."""
    samples, count = _samples(x)
    if verbose >= 1:
        from tqdm import tqdm  # Slow to import, and rarely wanted.

        samples = tqdm(samples, total=count)
    batches = ([np.asarray(array)[np.newaxis] for array in sample] for sample in samples)
    # Not an iterator's samples: it may reuse one buffer, or belong to the caller's thread.
    if copies := replicas(count or 0):
        from larq_compute_engine._replicas import run_spread

        results = run_spread(copies, batches)
    else:
        results = [model.run(batch) for batch in batches]
    if not results:
        return [np.empty((0, *port.values.shape[1:]), port.values.dtype) for port in model.outputs]
    return [
        np.concatenate([np.atleast_1d(part) for part in parts])
        for parts in zip(*results, strict=True)
    ]


class InterpreterBase:
    """The base of `Interpreter`. Each property is a list, with an item for each tensor."""

    def __init__(self, model: Model) -> None:
        self._model = model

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
                input; or an iterator of unbatched samples, each an array or a sequence of arrays.
                A float input takes floats of any width.
            verbose: 1 or more shows a progress bar.

        Returns:
            An array, or a list of arrays if the model has several outputs.

        Raises:
            ValueError: `x` has none of those forms.
            RuntimeError: A type, a shape or the number of inputs is not the model's.
        """
        outputs = run_samples(self._model, x, verbose, self._replicas_for)
        return outputs[0] if len(outputs) == 1 else outputs

    def _replicas_for(self, samples: int) -> Sequence[Model]:
        return ()
