"""tests/known_answers.py: its pass rules, and how it drives lce_benchmark_model."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests import known_answers
from tests.known_answers import compare

EXPECTED = np.linspace(-2, 2, 200, dtype=np.float32).reshape(2, 100)


def shifted(count, amount):
    actual = EXPECTED.copy()
    actual.flat[:count] += amount
    return actual


@pytest.mark.parametrize(
    ("model", "actual", "passes"),
    [
        ("residual", shifted(200, 1.9e-4), True),
        ("residual", shifted(1, 2.1e-4), False),
        ("residual", shifted(1, np.nan), False),
        ("residual", EXPECTED[:1], False),
        ("int8", shifted(200, 0.0235), True),
        ("int8", shifted(10, 0.047), True),
        ("int8", shifted(11, 0.047), False),
        ("int8", shifted(1, 0.048), False),
        ("int8", shifted(1, np.nan), False),
    ],
)
def test_pass_rules(model, actual, passes):
    assert compare(model, actual, EXPECTED)[1] is passes


def test_error_is_relative_to_the_largest_output():
    assert compare("residual", shifted(1, 0.5), EXPECTED)[0] == pytest.approx(0.25)


def ask(folder, *arguments):
    command = [sys.executable, known_answers.__file__, *arguments]
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    return [json.loads(line) for line in output.splitlines() if line.startswith('{"')]


@pytest.mark.slow
def test_real_program_gives_the_known_answers(engine_build, tmp_path):
    program = ["--program", json.dumps([str(engine_build / "lce_benchmark_model")])]
    fastest = ask(tmp_path, *program, "list")[-1]["kernel_paths"][-1]
    results = [each for each in ask(tmp_path, *program, "run", fastest, "3") if "model" in each]
    assert len(results) == len(list(known_answers.MODELS.glob("*.tflite")))
    assert {(each["kernel_path"], each["passed"]) for each in results} == {(fastest, True)}


@pytest.mark.parametrize("code", [0, 3])
def test_program_that_gives_no_answer_never_passes(tmp_path, code):
    np.zeros(10, np.float32).tofile(tmp_path / "y.bin")  # From an earlier run.
    program = json.dumps([sys.executable, "-c", f"exit({code})"])
    assert ask(tmp_path, "--program", program, "run", "portable", "1")[1:] == [{"exit_code": code}]


def test_exports_are_those_of_the_header(tmp_path):
    (message,) = ask(tmp_path, "exports")
    assert {"lce_version", "lce_invoke_timed"} < set(message["exports"])
    assert len(message["exports"]) == known_answers.HEADER.read_text().count("\nLCE_API ")
