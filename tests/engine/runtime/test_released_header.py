"""A C program that was compiled with an earlier lce.h runs with today's library."""

import shutil
import subprocess
from pathlib import Path

import numpy as np

from .tflite_files import ModelWriter

CALLER = Path(__file__).parent / "released" / "caller.c"


def test_a_program_of_the_first_release(require, engine_build, tmp_path):
    require(shutil.which("cc"), "a C compiler")
    program, model = tmp_path / "caller", tmp_path / "model.tflite"
    link = [f"-L{engine_build}", "-llce", f"-Wl,-rpath,{engine_build}"]
    subprocess.run(["cc", CALLER, "-o", program, *link], check=True)
    writer = ModelWriter()
    writer.op("ABS", [writer.input((1, 500))], [writer.output()])
    model.write_bytes(writer.sign({"image": 0}, {"size": 1}).bytes())
    x = np.arange(-250, 250, dtype=np.float32)
    result = subprocess.run([program, model], input=x.tobytes(), capture_output=True, check=True)
    assert result.stdout == np.abs(x).tobytes()
    assert result.stderr == b"reference t0 0 500 ABS"
