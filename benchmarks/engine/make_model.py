"""Writes Larq Zoo's ARCHITECTURE to FOLDER, in each VARIANT. It runs in upstream's environment.

Upstream converts, so that the file that both engines run owes nothing to this project.
"""

import sys
from pathlib import Path

# Last, so that `larq_compute_engine` is still upstream's.
sys.path.append(str(Path(__file__).resolve().parents[2]))

import larq_zoo
import tensorflow as tf

import larq_compute_engine
from benchmarks.zoo.models import calibrated

LARGE_INPUT = (704, 704, 3)
"""9.9 times the pixels of 224 by 224, and likewise a multiple of the networks' stride."""


def convert(architecture: str, variant: str, folder: Path) -> bytes:
    model = calibrated(architecture, folder)
    if variant == "float":
        return bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    if variant == "large":
        family = larq_zoo.sota if hasattr(larq_zoo.sota, architecture) else larq_zoo.literature
        weights = model.get_weights()
        model = getattr(family, architecture)(weights=None, input_shape=LARGE_INPUT)
        model.set_weights(weights)
    return bytes(larq_compute_engine.convert_keras_model(model))


def main(architecture: str, folder: str, *variants: str) -> None:
    for variant in variants:
        partial = Path(folder, f"{variant}.partial")
        partial.write_bytes(convert(architecture, variant, Path(folder)))
        partial.replace(partial.with_suffix(".tflite"))


if __name__ == "__main__":
    main(*sys.argv[1:])
