"""A model that is wrong, or beyond the engine, is refused at load with the reason."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from .tflite_files import MODELS, ModelWriter, options

BCONV = {
    "channels_in": 40,
    "stride_height": 1,
    "stride_width": 1,
    "dilation_height_factor": 1,
    "dilation_width_factor": 1,
    "padding": 1,
    "pad_values": 0,
    "fused_activation_function": 0,
}


pytestmark = pytest.mark.usefixtures("without_litert")


def convolution(filters=None, **changes):
    """Its tensors are: 0 input, 1 filter, 2 multiplier, 3 bias, 4 output."""
    writer = ModelWriter()
    inputs = [
        writer.input((1, 5, 5, 2), np.int32),
        writer.constant(np.zeros((4, 3, 3, 2), np.int32) if filters is None else filters),
        writer.constant(np.ones(4, np.float32)),
        writer.constant(np.ones(4, np.float32)),
        -1,
    ]
    settings = {key: value for key, value in (BCONV | changes).items() if value is not None}
    return writer.op("LceBconv2d", inputs, [writer.output((1, 3, 3, 4))], settings)


def changed(part, **fields):
    """A convolution with fields of the "op", the "graph", the "model" or a tensor replaced."""
    writer = convolution()
    named = {"op": writer.graph.operators[0], "graph": writer.graph, "model": writer.model}
    vars(named[part] if part in named else writer.graph.tensors[part]).update(fields)
    return writer


def builtin(name, operands, settings=None, dtype=np.float32, outputs=1):
    writer = ModelWriter()
    inputs = [
        writer.input(o, dtype) if isinstance(o, tuple) else writer.constant(o) for o in operands
    ]
    return writer.op(name, inputs, [writer.output(dtype=dtype) for _ in range(outputs)], settings)


def test_the_model_that_the_cases_spoil_is_valid(lce):
    assert lce.Interpreter(convolution().bytes()).output_shapes == [(1, 3, 3, 4)]


ONE = {"strideH": 1, "strideW": 1}
CASES = {
    r"op 0 \(LceBconv2d\): its options lack the integer 'padding'": convolution(padding=None),
    "lack the integer 'stride_width'": convolution(stride_width="1"),
    "'stride_width' is out of range": convolution(stride_width=2**40),
    "padding is 2": convolution(padding=2),
    "pad_values is -1": convolution(pad_values=-1),
    "must be positive, but are 3, 0 and 1": convolution(stride_height=0),
    "its window spans 7, but the input only 5": convolution(dilation_width_factor=3),
    "dilations above 16777216": convolution(dilation_width_factor=2**31 - 1, padding=0),
    "channels_in is 65, but the input has 2 words": convolution(channels_in=65),
    "each needs a multiple of 32": convolution(np.zeros((4, 3, 3, 1), np.int32)),
    "2 groups do not divide 3": convolution(np.zeros((3, 3, 3, 1), np.int32), channels_in=64),
    "bits set beyond its 40 channels": convolution(np.full((4, 3, 3, 2), 256, np.int32)),
    "but there are 5 output channels": convolution(np.zeros((5, 3, 3, 2), np.int32)),
    "options are missing or damaged": changed("op", customOptions=None),
    "missing or damaged": changed("op", customOptions=list(flexbuffers.Dumps([1, 2]))),
    "has 4 inputs, but needs 5": changed("op", inputs=[0, 1, 2, 3]),
    "input 2 is missing": changed("op", inputs=[0, 1, -1, 3, -1]),
    "tensor index 99 is out of range": changed("op", inputs=[99, 1, 2, 3, -1]),
    "tensor index -1 is out of range": changed("op", outputs=[-1]),
    "'t4' is read before anything writes it": changed("op", inputs=[4, 1, 2, 3, -1]),
    "'t0' is written twice": changed("op", outputs=[0]),
    "constant 't1' is written to": changed("op", outputs=[1]),
    "operator code 7 of 1": changed("op", opcodeIndex=7),
    "has no outputs": changed("graph", outputs=[]),
    "has no subgraph": changed("model", subgraphs=[]),
    "schema version 4": changed("model", version=4),
    "uses buffer 50": changed(1, buffer=50),
    "has 288 bytes of data, but its shape": changed(1, shape=[4, 3, 3, 3]),
    "'t1' is sparse": changed(1, sparsity=schema.SparsityParametersT()),
    "'t0' is FLOAT32, but only INT32": changed(0, type=schema.TensorType.FLOAT32),
    "negative size": changed(0, shape=[1, -5, 5, 2]),
    "is empty": changed(0, shape=[0, 5, 5, 2]),
    "over the limit of 1073741824 elements": changed(0, shape=[2**30, 2**30, 2**30, 2]),
    "has 9 axes": changed(0, shape=[1] * 9),
    r"declared with shape \[1, 3, 3, 5\]": changed(4, shape=[1, 3, 3, 5]),
    "needs exactly one positive scale": changed(4, type=schema.TensorType.INT8),
    "over the limit of 4294967296": builtin("ABS", [(1, 2**30)]),
    r"\(POW\): tensor 't0' is INT8": builtin("POW", [(1, 2), (1, 2)], dtype=np.int8),
    "'t0' is FLOAT16": builtin("ABS", [(1, 2)], dtype=np.float16),
    "negative beta": builtin("SOFTMAX", [(1, 2)], options("Softmax", beta=-1.0)),
    "do not broadcast": builtin("MUL", [(1, 2), (1, 3)]),
    "fused activation 4": builtin("ADD", [(1,), (1,)], options("Add", fusedActivationFunction=4)),
    "options of another op": builtin("ADD", [(1,), (1,)], options("Mul")),
    "does not fit an input": builtin(
        "CONV_2D", [(1, 4, 4, 3), np.ones((2, 1, 1, 4), np.float32)], options("Conv2D", **ONE)
    ),
    "do not fit an input": builtin("FULLY_CONNECTED", [(1, 5), np.ones((2, 3), np.float32)]),
    "axis 2 is outside": builtin("MEAN", [(1, 2), np.int32([2])]),
    "cannot be joined": builtin("CONCATENATION", [(1, 2), (1, 3)]),
    "does not split into 2": builtin("SPLIT", [np.int32(1), (1, 3)], outputs=2),
    "the paddings": builtin("PAD", [(1, 2), np.int32([[0, 0], [-1, 0]])]),
    r"cannot become \[4, -1\]": builtin("RESHAPE", [(1, 6), np.int32([4, -1])]),
    "'t1' must be constant": builtin("RESHAPE", [(1, 6), (2,)], dtype=np.int32),
    r"a slice of \[1, 2\] from": builtin("SLICE", [(1, 2), *np.int32([[0, 1], [1, 2]])]),
    r"by \[0\] does not fit": builtin("STRIDED_SLICE", [(1, 2), *np.int32([[0], [1], [0]])]),
    "index 1 is outside axis 0": builtin(
        "STRIDED_SLICE",
        [(1, 2), *np.int32([[1], [2], [1]])],
        options("StridedSlice", shrinkAxisMask=1),
    ),
    "more than one ellipsis": builtin(
        "STRIDED_SLICE",
        [(1, 2), *np.int32([[0, 0], [1, 1], [1, 1]])],
        options("StridedSlice", ellipsisMask=3),
    ),
    r"\(REDUCE_MAX\): tensor 't0' is BOOL": builtin(
        "REDUCE_MAX", [(1, 2), np.int32([1])], dtype=bool
    ),
    "not a permutation": builtin("TRANSPOSE", [(1, 2), np.int32([1, 1])]),
}


@pytest.mark.parametrize("reason", CASES)
def test_names_what_is_wrong(lce, reason):
    with pytest.raises(RuntimeError, match=reason):
        lce.Interpreter(CASES[reason].bytes())


def test_names_every_unsupported_op_at_once(lce):
    writer = convolution()
    for name in ("CONV_3D", "FlexErf", "lcequantize", "UNIQUE", "CONV_3D"):
        writer.op(name, [4], [writer.tensor(None)])
    listed = "lacks: CONV_3D, custom op 'FlexErf', custom op 'lcequantize', UNIQUE;"
    with pytest.raises(RuntimeError, match=listed):
        lce.Interpreter(writer.bytes())


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        (b"", "is empty"),
        (b"hello", "not a TFLite model"),
        (b"\x89HDF\r\n\x1a\n" + bytes(64), "Keras model"),
        (b"version of a large file, kept elsewhere", "git lfs pull"),
        ((MODELS / "residual.tflite").read_bytes()[:9000], "truncated or damaged"),
    ],
    ids=range(5),
)
def test_other_files(lce, tmp_path, contents, reason):
    path = tmp_path / "model.tflite"
    path.write_bytes(contents)
    with pytest.raises(RuntimeError, match=reason):
        lce.Interpreter(contents)
    with pytest.raises(RuntimeError, match=f"model.tflite: .*{reason}"):
        lce.Interpreter(path)


def test_an_axis_that_the_file_leaves_open_is_computed(lce):
    writer = changed(4, shape=[1, 1, 1, 4], shapeSignature=[-1, -1, -1, 4])
    assert lce.Interpreter(writer.bytes()).output_shapes == [(1, 3, 3, 4)]
