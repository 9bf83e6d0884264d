"""Times whichever larq_compute_engine is installed: MODEL THREADS [FLAG...].

It prints a line when it is ready. Then, for each line of input, it prints the median of a round.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

import larq_compute_engine

ROUND_SECONDS = 0.2


def main(model: str, threads: str, *flags: str) -> None:
    interpreter = larq_compute_engine.testing.Interpreter(
        Path(model).read_bytes(), int(threads), **dict.fromkeys(flags, True)
    )
    random = np.random.default_rng(0)
    inputs = [
        random.normal(size=shape).astype(dtype)
        for shape, dtype in zip(interpreter.input_shapes, interpreter.input_types, strict=True)
    ]
    interpreter.predict(inputs)
    print("ready", flush=True)
    for _ in sys.stdin:
        times: list[float] = []
        while sum(times) < ROUND_SECONDS:
            start = time.perf_counter()
            interpreter.predict(inputs)
            times.append(time.perf_counter() - start)
        print(statistics.median(times), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
