"""Holds the installed engine to the known answers in models/. `lce-build verify` runs this.

    known_answers.py list
    known_answers.py run KERNEL_PATH THREADS...

docs/verification.md describes what it prints.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np

MODELS = Path(__file__).parent / "models"

FLOAT_TOLERANCE = 1e-4
# One step of each quantized model's output. Rounding may move a few values further.
QUANTIZATION_STEPS = {"int8": 0.0236}
SHARE_WITHIN_ONE_STEP = 0.95


def compare(model, actual, expected):
    """Returns (error, passed). An input's error is relative to its largest expected output."""
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return None, False
    differences = np.abs(actual.astype(np.float64) - expected).reshape(len(expected), -1)
    largest_outputs = np.abs(expected).reshape(len(expected), -1).max(axis=1)
    error = float((differences.max(axis=1) / largest_outputs).max())
    if step := QUANTIZATION_STEPS.get(model):
        return error, bool((differences <= step).mean() >= SHARE_WITHIN_ONE_STEP)
    return error, error <= FLOAT_TOLERANCE


def emit(**message):
    print(json.dumps(message), flush=True)


def list_kernel_paths():
    import larq_compute_engine

    emit(version=1, kernel_paths=larq_compute_engine.kernel_paths())


def run(kernel_path, thread_counts):
    os.environ["LCE_ISA"] = kernel_path
    import larq_compute_engine

    for model in sorted(MODELS.glob("*.tflite")):
        known = np.load(model.with_suffix(".npz"))
        for threads in thread_counts:
            emit(starting=model.stem)
            interpreter = larq_compute_engine.Interpreter(model, num_threads=threads)
            error, passed = compare(model.stem, interpreter.predict(known["x"]), known["y"])
            emit(
                model=model.stem,
                kernel_path=interpreter.kernel_path,
                threads=threads,
                error=error,
                passed=passed,
            )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["list"]:
            list_kernel_paths()
        case ["run", kernel_path, *threads]:
            run(kernel_path, [int(count) for count in threads])
        case _:
            sys.exit(__doc__)
