"""Converts one architecture with whichever converter is importable: ARCHITECTURE FOLDER LABEL JOB.

The job "convert" writes ARCHITECTURE.LABEL.tflite. "check" does too, and compares it with Keras.
"time" writes nothing. Each prints its findings as a line of JSON.
"""

import json
import os
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import larq_compute_engine
from benchmarks.zoo.models import calibrated


def cpu_seconds() -> float:
    return sum(os.times()[:4])  # With child processes.


def timed(model: Any) -> tuple[bytes, dict[str, Any]]:
    start = time.perf_counter(), cpu_seconds()
    file = larq_compute_engine.convert_keras_model(model)
    return file, {"seconds": time.perf_counter() - start[0], "cpu": cpu_seconds() - start[1]}


def checked(model: Any) -> tuple[bytes, dict[str, Any]]:
    from larq_compute_engine._graph import write
    from larq_compute_engine._graph.bit_planes import low_bit_layers
    from larq_compute_engine.converter import Settings, check, convert_source
    from larq_compute_engine.converter.frontend import freezing
    from larq_compute_engine.converter.frontend.source import source_of

    source = source_of(freezing.freeze_keras_model(model))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", larq_compute_engine.FloatLayerWarning)
        graph = convert_source(source, Settings("float32", "float32", "arm", None, strict=False))
    file = write(graph)
    agreement = check.check(source, graph, file)

    def precision(layer: Any, side: str) -> Any:
        return getattr(getattr(layer, f"{side}_quantizer", None), "precision", None)

    # Keras's own count, so that neither a layer left in float nor one left unchecked can hide.
    quantized = [layer for layer in model.submodules if precision(layer, "input")]
    binary = [layer for layer in quantized if precision(layer, "kernel") in (1, None)]
    return file, {
        "quantizers": len(quantized),
        "checked": agreement.quantizers,
        "binary_layers": len(binary),
        "binary_ops": len(low_bit_layers(graph)),
        "error": agreement.output_error,
    }


def main(name: str, folder: str, label: str, job: str) -> None:
    file, findings = (checked if job == "check" else timed)(calibrated(name, Path(folder)))
    if job != "time":
        partial = Path(folder, f"{name}.{label}.partial")
        partial.write_bytes(file)
        partial.replace(partial.with_suffix(".tflite"))
    print(json.dumps(findings))


if __name__ == "__main__":
    main(*sys.argv[1:])
