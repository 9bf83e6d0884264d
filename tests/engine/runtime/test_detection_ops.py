"""Non-max suppression, from file to result, against LiteRT."""

import itertools

import numpy as np
import pytest

from .op_cases import Case, Fed, run_once
from .oracles import run_litert
from .tflite_files import ModelWriter, options

f32, i32 = np.float32, np.int32
RNG = np.random.default_rng(0)
BOXES = Fed(RNG.random((60, 4), f32))  # Corners are in any order.
SCORES = Fed(RNG.random(60, f32))
ANCHORS = np.hstack([RNG.random((60, 2), f32), RNG.random((60, 2), f32) / 2 + 0.2])


def suppression(most, overlap, least, sigma=None):
    operands = [BOXES, SCORES, i32(most), f32(overlap), f32(least)]
    if sigma is None:
        return Case("NON_MAX_SUPPRESSION_V4", operands, outputs=[i32, i32])
    return Case("NON_MAX_SUPPRESSION_V5", [*operands, f32(sigma)], None, [i32, f32, i32], 1e-6)


def ssd(columns, **changes):
    settings = {
        "num_classes": 4,
        "max_detections": 8,
        "max_classes_per_detection": 1,
        "nms_score_threshold": 0.3,
        "nms_iou_threshold": 0.2,
        "y_scale": 10.0,
        "x_scale": 8.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
    }
    encoded, scores = RNG.normal(size=(1, 60, 4)).astype(f32), RNG.random((1, 60, columns), f32)
    operands = [Fed(encoded), Fed(scores), ANCHORS]
    return Case("TFLite_Detection_PostProcess", operands, settings | changes, [f32] * 4, 1e-6)


CASES = [
    *itertools.starmap(
        suppression, itertools.product([5, 70], [0.15, 1], [-np.inf, 0.4, 2], [None, 0, 0.3])
    ),
    ssd(5),
    ssd(4, max_classes_per_detection=2),
    ssd(5, use_regular_nms=True, detections_per_class=3),
    ssd(4, use_regular_nms=True, nms_score_threshold=0.98),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_op(on_every_path, case):
    case.check(on_every_path)


def test_an_empty_box_is_kept_once(on_every_path):
    # As in TensorFlow. LiteRT repeats it until the output is full.
    case = suppression(3, 0.5, 0)
    case.operands[:2] = Fed(f32([[0, 0, 1, 1], [0.5, 0, 0.5, 1]])), Fed(f32([0.2, 0.9]))
    case.check(on_every_path, [i32([1, 0, 0]), i32(2)])


def test_an_ssd_clears_the_rows_that_it_does_not_fill(on_every_path):
    case = ssd(5, max_detections=50)
    *expected, count = run_litert(case.model(), case.inputs)
    assert 0 < count[0] < 50
    for rows in expected:  # LiteRT leaves them as they were.
        rows[:, int(count[0]) :] = 0
    case.check(on_every_path, [*expected, count])


def padded_suppression():
    """As TensorFlow converts non_max_suppression_padded, with a batch axis that is not there."""
    writer = ModelWriter()
    inputs = [writer.input((60, 4)), writer.input((60,))]
    inputs += map(writer.constant, [i32(9), f32(0.2), f32(0.5)])
    found, count = writer.tensor((1, 9), i32), writer.output(dtype=i32)
    return writer.op("NON_MAX_SUPPRESSION_V4", inputs, [found, count]), found, count


def test_padded_suppression(on_every_path):
    writer, found, _ = padded_suppression()
    writer.op("RESHAPE", [found, writer.constant(i32([9]))], [writer.output((9,), i32)])
    inputs = [BOXES.values, SCORES.values]
    for interpreter in on_every_path(writer.bytes()):
        np.testing.assert_equal(run_once(interpreter, inputs), run_litert(writer.bytes(), inputs))


def test_a_shape_that_depends_on_the_boxes_is_refused(lce, without_litert):
    writer, found, count = padded_suppression()
    ends = writer.tensor((2,), i32)
    writer.op("PACK", [writer.constant(i32(1)), count], [ends], options("Pack", valuesCount=2))
    inputs = [found, writer.constant(i32([0, 0])), ends, writer.constant(i32([1, 1]))]
    writer.op("STRIDED_SLICE", inputs, [writer.output(dtype=i32)])
    with pytest.raises(RuntimeError, match=r"must be constant.*pad_to_max_output_size=True"):
        lce.Interpreter(writer.bytes())
