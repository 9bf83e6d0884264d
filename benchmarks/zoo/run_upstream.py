"""Runs each STEM.tflite on STEM.inputs.npz with upstream, and saves STEM.outputs.npz: STEM..."""

import sys
from pathlib import Path

import numpy as np

import larq_compute_engine

for stem in sys.argv[1:]:
    interpreter = larq_compute_engine.testing.Interpreter(Path(f"{stem}.tflite").read_bytes())
    outputs = interpreter.predict(list(np.load(f"{stem}.inputs.npz").values()))
    np.savez(f"{stem}.outputs.npz", *(outputs if isinstance(outputs, list) else [outputs]))
