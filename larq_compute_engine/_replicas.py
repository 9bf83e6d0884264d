"""Runs many samples on copies of a model, a thread each. That beats sharing out every layer."""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from larq_compute_engine._model import Array, Model

Sample = Sequence[Array]


def run_spread(replicas: Sequence[Model], samples: Iterable[Sample]) -> list[list[Array]]:
    """The results are in the order of the samples."""
    numbered, taking = enumerate(samples), threading.Lock()
    results: dict[int, list[Array]] = {}
    ended = threading.Event()

    def work(model: Model) -> None:
        try:
            while not ended.is_set():
                with taking:
                    item = next(numbered, None)
                if item is None:
                    return
                results[item[0]] = model.run(item[1])
        finally:
            ended.set()  # So that an error, or Ctrl-C, stops the others too.

    with ThreadPoolExecutor(len(replicas) - 1) as pool:
        helpers = [pool.submit(work, model) for model in replicas[1:]]
        work(replicas[0])
    for helper in helpers:
        helper.result()
    return [results[number] for number in range(len(results))]
