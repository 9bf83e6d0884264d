"""Runs a model on any number of samples, a batch at a time, and joins the results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Protocol

import numpy as np

from larq_compute_engine._model import Array, Model


class ArrayLike(Protocol):
    """A NumPy array, or what NumPy can read as one, such as a PyTorch tensor."""

    def __array__(self) -> Array: ...


Sample = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]
Data = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike] | Iterator[Sample]
Batch = list[Array]
"""An array for each input, with the model's batch size or, at the end, fewer samples."""


def run_samples(
    model: Model, x: Data, verbose: int, replicas: Callable[[int], Sequence[Model]] = lambda _: ()
) -> list[Array]:
    """`replicas` gives the copies of `model`, if any, to spread so many batches over."""
    first_axes = {port.values.shape[:1] for port in model.inputs}
    if len(first_axes) > 1 or () in first_axes:
        return _run_unbatched(model, x)
    size = max((axis[0] for axis in first_axes), default=1)

    count, copies = None, None
    if isinstance(x, Iterator):  # Never spread: it may belong to the caller's thread.
        batches = _gather(model, x, size)
    else:
        arrays = _arrays(model, x)
        count = len(arrays[0])
        if count == size and verbose < 1:  # The usual call, with nothing to split or join.
            return _run_batch(model, arrays, size)
        batches = ([array[i : i + size] for array in arrays] for i in range(0, count, size))
        copies = replicas(count // size)
    if verbose >= 1:
        batches = _with_progress(batches, count)

    if count and copies:
        return _run_spread(copies, batches, count, size)
    results = [_run_batch(model, batch, size) for batch in batches]
    if not results:
        return [np.empty((0, *port.values.shape[1:]), port.values.dtype) for port in model.outputs]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def _in_order(model: Model, named: Mapping[str, Any]) -> list[Any]:
    names = [port.name for port in model.inputs]
    if len(set(names)) < len(names):
        raise ValueError(f"the model's inputs share names, {names}; pass a list in that order")
    if set(named) != set(names):
        raise ValueError(f"the model's inputs are {names}, but got {list(named)}; pass just those")
    return [named[name] for name in names]


def _arrays(model: Model, x: Data) -> list[Array]:
    arrays = _in_order(model, x) if isinstance(x, Mapping) else x if isinstance(x, list) else [x]
    checked = [np.asarray(array) for array in arrays if hasattr(array, "__array__")]
    if not arrays or len(checked) < len(arrays) or not all(array.ndim for array in checked):
        raise ValueError(
            "x must be a NumPy array or a tensor whose first axis counts samples, a list or dict "
            "of one such array for each input, or an iterator over samples; this "
            f"{type(x).__name__} is none of those"
        )
    counts = [len(array) for array in checked]
    if len(set(counts)) > 1:
        raise ValueError(f"the inputs must have the same number of samples, but have {counts}")
    return checked


def _unpack(model: Model, item: object) -> list[Array]:
    if isinstance(item, Mapping):
        item = _in_order(model, item)
    return [np.asarray(array) for array in (item if isinstance(item, list | tuple) else [item])]


def _run_unbatched(model: Model, x: Data) -> list[Array]:
    """The inputs have no first axis in common, so nothing counts samples."""
    arrays = _unpack(model, x)
    shapes = [port.values.shape for port in model.inputs]
    if isinstance(x, Iterator) or [array.shape for array in arrays] != shapes:
        raise RuntimeError(
            f"the model's inputs share no batch axis; pass arrays of exactly their shapes, {shapes}"
        )
    return model.run(arrays)


def _gather(model: Model, samples: Iterator[Sample], size: int) -> Iterator[Batch]:
    def copy(sample: Sample) -> list[Array]:  # The iterator may reuse one buffer.
        arrays = _unpack(model, sample)
        model.check([np.broadcast_to(array, (size, *array.shape)) for array in arrays])
        return [array.copy() for array in arrays]

    if size == 1:
        yield from ([array[np.newaxis] for array in _unpack(model, item)] for item in samples)
    else:
        while taken := [copy(sample) for sample in islice(samples, size)]:
            yield [np.stack(arrays) for arrays in zip(*taken, strict=True)]


def _with_progress(batches: Iterator[Batch], count: int | None) -> Iterator[Batch]:
    from tqdm import tqdm  # Slow to import, and rarely wanted.

    with tqdm(total=count) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch[0]))


def _rows(output: Array, samples: int, size: int) -> int:
    """How long the first axis of an output of one batch becomes, for so many samples."""
    rows = len(output) if output.ndim else 1
    return rows * samples // size if rows % size == 0 else rows * -(-samples // size)


def _run_batch(model: Model, batch: Batch, size: int) -> list[Array]:
    samples = len(batch[0]) if batch else size
    if samples == size:
        return [np.atleast_1d(result) for result in model.run(batch)]

    def run_filled(fillers: Batch) -> list[Array]:
        pairs = zip(batch, fillers, strict=True)
        filled = [np.concatenate([a, filler.repeat(size - samples, axis=0)]) for a, filler in pairs]
        return [y[: _rows(y, samples, size)] for y in _run_batch(model, filled, size)]

    remedy = f"pass a multiple of its batch size, {size}, or load it with other input_shapes"
    if model.has_state:
        raise RuntimeError(f"the model keeps state for each sample of a batch; {remedy}")
    last = [array[-1:] for array in batch]
    results = run_filled(last)
    if not model.keeps_samples_apart:
        # Only if other filling gives the same is it harmless.
        others = run_filled([(array == 0).astype(array.dtype) for array in last])
        if any(a.tobytes() != b.tobytes() for a, b in zip(results, others, strict=True)):
            raise RuntimeError(f"the model mixes the samples of a batch; {remedy}")
        model.keeps_samples_apart = all(map(np.any, last))  # Zeros may hide a product.
    return results


def _run_spread(
    replicas: Sequence[Model], batches: Iterator[Batch], count: int, size: int
) -> list[Array]:
    """Each thread stores its own results, so that no joining is left for one to do alone."""
    from larq_compute_engine._replicas import spread

    outputs = [port.values for port in replicas[0].outputs]
    joined = [np.empty((_rows(y, count, size), *y.shape[1:]), y.dtype) for y in outputs]

    def run(model: Model, number: int, batch: Batch) -> None:
        for whole, output, part in zip(
            joined, outputs, _run_batch(model, batch, size), strict=True
        ):
            start = _rows(output, number * size, size)
            whole[start : start + len(part)] = part

    spread(replicas, batches, run)
    return joined
