"""The pass rules of tests/known_answers.py."""

import numpy as np
import pytest

from known_answers import compare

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
        ("int8", shifted(1, np.nan), False),
    ],
)
def test_pass_rules(model, actual, passes):
    assert compare(model, actual, EXPECTED)[1] is passes


def test_error_is_relative_to_the_largest_output():
    assert compare("residual", shifted(1, 0.5), EXPECTED)[0] == pytest.approx(0.25)
