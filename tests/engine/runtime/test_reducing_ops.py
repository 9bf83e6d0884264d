"""Reductions, rankings and logic, from file to result, against LiteRT."""

import itertools

import numpy as np
import pytest

from .op_cases import STEPS, Case, Fed, fed
from .tflite_files import options

IMAGE = (2, 5, 3, 21)
f32, i8, i32, i64 = np.float32, np.int8, np.int32, np.int64
COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]


def reductions():
    for axes in ([1, 2], [-1], [0, 2], [3, 1]):
        settings = options("Reducer", keepDims=len(axes) == 1)
        for name, dtype in itertools.product(["REDUCE_MAX", "REDUCE_MIN"], [f32, i8, i32, i64]):
            yield Case(name, [fed(IMAGE, dtype), i32(axes)], settings)
        for name, steps in [("SUM", (2, -9)), ("MEAN", (0.05, 3))]:
            yield Case(name, [fed(IMAGE, i8), i32(axes)], settings, [(i8, steps)], tolerance=1)
            for dtype in (f32, i32, i64):
                yield Case(name, [fed(IMAGE, dtype), i32(axes)], settings)
        factors = np.random.default_rng(0).choice([-1, 1, 1, 2], (2, 3, 2, 7))
        for dtype in (f32, i32, i64):
            yield Case("REDUCE_PROD", [Fed(factors.astype(dtype)), i32(axes)], settings)
        yield Case("REDUCE_ANY", [Fed(fed(IMAGE).values > 9.5), i32(axes)], settings)
        yield Case("REDUCE_ALL", [Fed(fed(IMAGE).values < 9.5), i32(axes)], settings)
    factors = fed((9, 2), i8, (1 / 64, 3))
    yield Case("REDUCE_PROD", [factors, i32([1])], options("Reducer"), [(i8, (1 / 32, 0))], 1)


def rankings():
    for dtype, (axis, index) in itertools.product(
        [f32, i8, np.uint8, i32, bool], [(-1, i64), (1, i32)]
    ):
        for name, kind in [("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin")]:
            settings = options(kind, outputType=4 if index is i64 else 2)
            yield Case(name, [fed(IMAGE, dtype), i32([axis])], settings, [index])
    for dtype, count in itertools.product([f32, i8, np.uint8, i32, i64], [1, 6, 21]):
        x = fed(IMAGE, dtype)
        yield Case("TOPK_V2", [x, i32(count)], outputs=[(dtype, x.quantization), i32])


def logic():
    for name, dtype in itertools.product(COMPARISONS, [f32, i8, i32, i64]):
        operands = [fed(IMAGE, dtype), fed((5, 1, 21), dtype, (0.25, -3))]
        yield Case(name, operands, outputs=[bool])
    awkward = f32([np.nan, np.inf, -0.0, 0, 1])
    for name in COMPARISONS:
        yield Case(name, [Fed(awkward[None]), awkward[:, None]], outputs=[bool])
    yield Case("LESS", [Fed(i64([2**60, 2**60 + 1])), i64(2**60 + 1)], outputs=[bool])
    for name in ("EQUAL", "NOT_EQUAL", "LOGICAL_AND", "LOGICAL_OR"):
        yield Case(name, [fed(IMAGE, bool), fed((2, 1, 3, 1), bool)])
    yield Case("LOGICAL_NOT", [fed(IMAGE, bool)])
    for dtype in (f32, i8, np.uint8, i32, i64, bool):
        a, b = fed((5, 5), dtype), fed((5, 5), dtype, seed=1)
        like = [(dtype, a.quantization)]
        yield Case("SELECT", [fed((5, 5), bool), a, b], outputs=like)
        yield Case("SELECT", [fed((5,), bool), a, b], outputs=like)
        yield Case("SELECT_V2", [fed((5,), bool), a, b], outputs=like)
        yield Case(
            "SELECT_V2", [fed((5, 3, 1), bool), fed((5, 1, 7), dtype), fed((), dtype)], outputs=like
        )


WITH_ZEROS = Fed(fed((3, 37)).values * f32([[1], [0], [1e-9]]))
CASES = [
    *reductions(),
    *rankings(),
    *logic(),
    Case("L2_NORMALIZATION", [WITH_ZEROS], options("L2Norm"), tolerance=1e-7),
    Case("L2_NORMALIZATION", [fed(IMAGE, i8, STEPS)], options("L2Norm"), [(i8, (1 / 128, 0))], 1),
    *(
        Case("CUMSUM", [fed(IMAGE, dtype), i32(axis)], options("Cumsum", exclusive=e, reverse=r))
        for dtype, axis in [(f32, -1), (i32, 1), (i64, 0)]
        for e, r in itertools.product([False, True], repeat=2)
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_op(on_every_path, case):
    case.check(on_every_path)


def test_top_k_puts_nan_last(on_every_path):
    x = Fed(f32([[np.nan, -np.inf, -0.0, 0, -2, np.nan]]))
    order = i32([[2, 3, 4, 1, 0]])
    case = Case("TOPK_V2", [x, i32(5)], outputs=[f32, i32])
    case.check(on_every_path, [x.values[0, order], order])
