"""The ops that move, look up and resize values, from file to result, against LiteRT."""

import itertools

import numpy as np
import pytest

from .op_cases import STEPS, Case, Fed, fed, run_once
from .oracles import run_litert
from .tflite_files import options

IMAGE = (2, 4, 6, 12)
NUMBERS = [np.float32, np.int8, np.uint8, np.int32, np.int64]
TYPES = [*NUMBERS, bool]
MARGINS = np.int32([[0, 0], [1, 3], [2, 0], [0, 1]])
i32, i64 = np.int32, np.int64


def moves(dtype):
    x, other = fed(IMAGE, dtype), fed(IMAGE, dtype, seed=1)
    yield Case("CONCATENATION", [x, other], options("Concatenation", axis=2))
    yield Case("TRANSPOSE", [fed((2, 17, 35), dtype), i32([0, 2, 1])])
    yield Case("SQUEEZE", [fed((1, 3, 1, 2), dtype)], options("Squeeze", squeezeDims=[-2]))
    yield Case("EXPAND_DIMS", [x, i32(-1)])
    yield Case("TILE", [x, i32([1, 2, 1, 3])])
    yield Case("BROADCAST_TO", [fed((3, 1), dtype), i32([2, 3, 9])])
    yield Case("REVERSE_V2", [x, i32([2])])
    yield Case("GATHER", [x, i32([[5, 0], [2, 2]])], options("Gather", axis=-2))
    yield Case("GATHER_ND", [x, i64([[[1, 3]], [[0, 2]], [[1, 0]]])])
    yield Case(
        "STRIDED_SLICE",
        [x, *i32([[1, 0, 0, 9], [0, 0, 0, 2], [1, 1, 1, -3]])],
        options("StridedSlice", endMask=1, newAxisMask=2, ellipsisMask=4),
    )
    if dtype is not i64:
        yield Case("UNPACK", [x], options("Unpack", num=4, axis=-3), outputs=4)
    if dtype is bool:
        return
    yield Case("PACK", [x, other, x], options("Pack", valuesCount=3, axis=-2))
    yield Case("SPLIT_V", [x, i32([2, -1, 7]), i32(-1)], options("SplitV", numSplits=3), outputs=3)
    yield Case("PAD", [x, MARGINS])
    yield Case("MIRROR_PAD", [x, MARGINS], options("MirrorPad", mode=0))
    yield Case("DEPTH_TO_SPACE", [x], options("DepthToSpace", blockSize=2))
    yield Case("SPACE_TO_DEPTH", [x], options("SpaceToDepth", blockSize=2))
    yield Case("SPACE_TO_BATCH_ND", [x, i32([3, 2]), i32([[4, 1], [0, 2]])])
    yield Case("BATCH_TO_SPACE_ND", [fed((12, 3, 4, 5), dtype), i32([3, 2]), i32([[4, 1], [0, 2]])])


def resizes():
    modes = [{}, {"alignCorners": True}, {"halfPixelCenters": True}]
    for mode, size in itertools.product(modes, i32([[14, 18], [3, 61], [1, 4]])):
        for dtype, tolerance in [(np.float32, 1e-5), (np.int8, 1)]:
            operands = [fed((2, 7, 9, 3), dtype), size]
            yield Case("RESIZE_BILINEAR", operands, options("ResizeBilinear", **mode), 1, tolerance)
        for dtype in (np.float32, np.uint8):
            operands = [fed((2, 7, 9, 3), dtype), size]
            yield Case(
                "RESIZE_NEAREST_NEIGHBOR", operands, options("ResizeNearestNeighbor", **mode)
            )


def casts():
    for source, result in itertools.product(TYPES, TYPES):
        # A float that the result cannot hold is undefined in LiteRT.
        values = fed((3, 21), source).values
        values = np.abs(values) if (source, result) == (np.float32, np.uint8) else values
        yield Case("CAST", [Fed(values)], outputs=[result])


X = fed(IMAGE)
ROWS = Fed(i32([4, 0, 4]))
TABLE = fed((5, 8), np.int8).values
CASES = [
    *(case for dtype in TYPES for case in moves(dtype)),
    *resizes(),
    *casts(),
    Case("PACK", [fed((), i32), i32(7)], options("Pack", valuesCount=2)),
    Case("SPLIT_V", [fed((2, 20)), i32([1] * 20), i32(1)], options("SplitV", numSplits=20), 20),
    Case("SQUEEZE", [fed((1, 3, 1, 2))], options("Squeeze")),
    Case("MIRROR_PAD", [X, i64([[2, 1], [4, 0], [0, 6], [1, 1]])], options("MirrorPad", mode=1)),
    Case("REVERSE_V2", [X, i32([1, 2])]),
    Case("SPACE_TO_BATCH_ND", [fed((2, 7, 3)), i32([4]), i32([[2, 3]])]),
    Case("BATCH_TO_SPACE_ND", [fed((8, 3, 3)), i32([4]), i32([[2, 3]])]),
    Case(
        "STRIDED_SLICE",
        [X, *i32([[0, 3, 0], [0, 4, 0], [1, 1, 1]])],
        options("StridedSlice", ellipsisMask=1, shrinkAxisMask=2, newAxisMask=4),
    ),
    Case(
        "STRIDED_SLICE",
        [X, *i32([[0, 1, -4, 3], [2, 2, 3, 5], [1, 1, 1, 2]])],
        options("StridedSlice", offset=True),
    ),
    Case("GATHER", [X, i64(1)], options("Gather")),
    Case("GATHER", [X, Fed(i32([[5, 0, 1], [2, 2, 4]]))], options("Gather", axis=2, batchDims=1)),
    Case("GATHER", [X, Fed(i64([[3], [1]]))], options("Gather", axis=1, batchDims=-1)),
    Case("GATHER_ND", [X, Fed(i32([[1, 3, 5, 11], [0, 1, 2, 3]]))]),
    Case("EMBEDDING_LOOKUP", [ROWS, fed((5, 8)).values], outputs=[np.float32]),
    Case("EMBEDDING_LOOKUP", [ROWS, (TABLE, (0.5, 0))], outputs=[(np.int8, (0.5, 0))]),
    Case("EMBEDDING_LOOKUP", [ROWS, (TABLE, (0.5, 0))], outputs=[np.float32]),
    Case("EMBEDDING_LOOKUP", [ROWS, (TABLE, ([1, 2, 3, 4, 0.5], [0] * 5))], outputs=[np.float32]),
    *(Case("FILL", [i32([3, 11]), fed((), t)]) for t in (np.float32, np.int8, i32, i64, bool)),
    *(Case("ZEROS_LIKE", [fed((3, 5), t)]) for t in (np.float32, i32, i64)),
    Case("RANGE", [*i32([9, -4, -3])], outputs=[i32]),
    Case("RANGE", [*i64([2**40, 2**40 + 6, 2])], outputs=[i64]),
    Case("RANGE", [*np.float32([0.5, 3, 0.1])], outputs=[np.float32]),
    *(
        Case(
            "ONE_HOT",
            [Fed(i32([[0, 3, -1], [4, 2, 2]])), i32(4), *np.array([1, 0], dtype)],
            options("OneHot", axis=axis),
            [dtype],
        )
        for dtype, axis in zip(TYPES, [-1, 0, 1, 2, -1, 1], strict=True)
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_op(on_every_path, case):
    case.check(on_every_path)


RESCALING = Case(
    "CONCATENATION",
    [fed(IMAGE, np.int8, (0.3, -20)), fed(IMAGE, np.int8), fed((2, 4, 6, 21), np.int8, (0.07, 9))],
    options("Concatenation", axis=-1),
    [(np.int8, STEPS)],
    tolerance=1,
)


def test_concatenation_across_scales(on_every_path):
    # LiteRT's own refuses these, so it rescales each part.
    steps = [Case("QUANTIZE", [part], outputs=RESCALING.outputs) for part in RESCALING.operands]
    parts = [run_litert(step.model(), step.inputs)[0] for step in steps]
    RESCALING.check(on_every_path, [np.concatenate(parts, axis=-1)])


def test_casts_saturate(on_every_path):
    values = Fed(np.float32([[np.nan, np.inf, -np.inf, 2**31, -0.9, 300]]))
    top = 2**31 - 1
    Case("CAST", [values], outputs=[i32]).check(
        on_every_path, [i32([[0, top, -top - 1, top, 0, 300]])]
    )
    Case("CAST", [values], outputs=[np.uint8]).check(
        on_every_path, [np.uint8([[0, 255, 0, 255, 0, 255]])]
    )


@pytest.mark.parametrize("name", ["GATHER", "GATHER_ND"])
@pytest.mark.parametrize("index", [-1, 5, 2**32])
def test_an_index_out_of_range_fails_only_that_inference(on_every_path, name, index):
    case = Case(name, [(TABLE, STEPS), Fed(i64([[4]]))], outputs=[(np.int8, STEPS)])
    for interpreter in on_every_path(case.model()):
        with pytest.raises(RuntimeError, match=f"holds the index {index}, .* from 0 to 4"):
            run_once(interpreter, [i64([[index]])])
        assert run_once(interpreter, case.inputs)[0].ravel().tolist() == TABLE[4].tolist()


REFUSED = {
    "cannot be stacked": Case("PACK", [X, fed((2, 4))]),
    "has 3 outputs, not 2": Case("UNPACK", [X], outputs=3),
    r"into 2 parts of \[5, 6\]": Case("SPLIT_V", [X, i32([5, 6]), i32(3)], outputs=2),
    r"into 2 parts of \[-1, -1\]": Case("SPLIT_V", [X, i32([-1, -1]), i32(3)], outputs=2),
    "is not of size 1": Case("SQUEEZE", [X], options("Squeeze", squeezeDims=[1])),
    "axis 5 cannot be added": Case("EXPAND_DIMS", [X, i32(5)]),
    "the multiples": Case("TILE", [X, i64([1, 1, 1, 2**62])]),
    "does not broadcast to": Case("BROADCAST_TO", [X, i32([4, 4, 6, 12])]),
    "lists axis -1 twice": Case("REVERSE_V2", [X, i32([3, -1])]),
    "the paddings": Case("MIRROR_PAD", [fed((3,)), i32([[3, 0]])]),
    "blocks with a side of 3": Case("DEPTH_TO_SPACE", [X], options("DepthToSpace", blockSize=3)),
    "blocks with a side of 0": Case("SPACE_TO_DEPTH", [X]),
    r"blocks of \[3\]": Case("SPACE_TO_BATCH_ND", [X, i32([3]), i32([[0, 0]])]),
    r"blocks of \[4\]": Case("BATCH_TO_SPACE_ND", [X, i32([4]), i32([[0, 0]])]),
    "share 1 batch axes": Case("GATHER", [X, i32([0])], options("Gather", axis=1, batchDims=1)),
    r"indices of shape \[5\]": Case("GATHER_ND", [X, i32([0] * 5)]),
    "does not lead": Case("RANGE", [*i32([0, 5, -1])], outputs=[i32]),
    "must share one scale": Case(
        "RESIZE_BILINEAR", [fed(IMAGE, np.int8), i32([2, 2])], outputs=[(np.int8, (1, 0))]
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_names_what_is_wrong(lce, without_litert, reason):
    with pytest.raises(RuntimeError, match=reason):
        lce.Interpreter(REFUSED[reason].model())
