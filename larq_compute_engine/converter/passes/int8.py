"""Runs in int8 whatever lies between the QUANTIZE and DEQUANTIZE pairs of fake quantization.

TensorFlow's own pass would also quantize the inside of each binarizer and binary layer.
"""

from typing import Any

from larq_compute_engine._graph import Graph, Op, Tensor
from larq_compute_engine.converter.passes import int8_constants, ops
from larq_compute_engine.converter.passes.bconv import Bconv
from larq_compute_engine.converter.passes.rewriting import made_by, rewrite, substitute

# The version of each op that first took int8.
_VERSIONS = {"CONV_2D": 3, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 4, "RESHAPE": 1}
_USUAL_VERSION = 2

_WEIGHTED = {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}
_ARITHMETIC = {"ADD", "SUB", "MUL", "CONCATENATION"}
_RESCALING = {"MEAN", "RELU", "RELU6", "LEAKY_RELU"}
_SCALE_KEEPING = {
    *("RESHAPE", "TRANSPOSE", "PAD", "SLICE", "STRIDED_SLICE"),
    *("MAX_POOL_2D", "AVERAGE_POOL_2D", "REDUCE_MAX"),
}
_FIXED = {"SOFTMAX": (1 / 256, -128), "LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}

Encoding = dict[str, Any]
"""The fields that make a tensor int8."""


def make_int8(graph: Graph, default_range: tuple[float, float] | None) -> None:
    rewrite(graph, _signed)
    if default_range:
        _give_default_range(graph, _encoding(*int8_constants.parameters(*default_range)))
    rewrite(graph, _quantize_result, _keep_quantized, _binarize_int8)


def _encoding(scale: float, zero_point: int) -> Encoding:
    return {"type": "int8", "scales": (scale,), "zero_points": (zero_point,)}


def _encoding_of(tensor: Tensor) -> Encoding:
    return _encoding(tensor.scales[0], tensor.zero_points[0])


def _quantize(x: Tensor, encoding: Encoding) -> Tensor:
    if x.type == "int8" and _encoding_of(x) == encoding:
        return x
    return ops.apply("QUANTIZE", [x], Tensor(f"{x.name}/int8", x.shape, **encoding))


def _dequantize(x: Tensor) -> Tensor:
    output = Tensor(f"{x.name}/float", x.shape)
    return Op("DEQUANTIZE", [x], [output], version=_USUAL_VERSION).output


def _stored(x: Tensor) -> Tensor | None:
    """The int8 tensor that a float one is the DEQUANTIZE of."""
    op = made_by(x, "DEQUANTIZE")
    return op.input() if op and op.input().type == "int8" and len(op.input().scales) == 1 else None


def _signed(graph: Graph, op: Op) -> Tensor | None:
    """TensorFlow leaves fake quantization as uint8."""
    before = made_by(op.input(), "QUANTIZE") if op.kind == "DEQUANTIZE" else None
    if before is None or (unsigned := before.output).type != "uint8":
        return None
    encoding = _encoding(unsigned.scales[0], unsigned.zero_points[0] - 128)
    return _dequantize(_quantize(before.input(), encoding))


def _give_default_range(graph: Graph, encoding: Encoding) -> None:
    def has_range(tensor: Tensor) -> bool:
        if made_by(tensor, "DEQUANTIZE", *_SCALE_KEEPING, *_FIXED):
            return True
        readers = graph.readers(tensor)
        return tensor not in graph.outputs and all(op.kind == "QUANTIZE" for op in readers)

    for tensor in graph.activations():
        if tensor.type == "float32" and not tensor.is_dynamic and not has_range(tensor):
            substitute(graph, tensor, _dequantize(_quantize(tensor, encoding)))


def _as_int8(op: Op, inputs: ops.Inputs, encoding: Encoding) -> Tensor:
    result = ops.repeat(op, inputs, **encoding)
    assert result.producer
    result.producer.version = max(op.version, _VERSIONS.get(op.kind, _USUAL_VERSION))
    return result


def _quantize_result(graph: Graph, op: Op) -> Tensor | None:
    """Makes the op before a QUANTIZE give int8 itself."""
    if op.kind != "QUANTIZE" or op.output.type != "int8" or len(op.output.scales) != 1:
        return None
    x, encoding = op.input(), _encoding_of(op.output)
    if stored := _stored(x):
        return _quantize(stored, encoding)
    before = x.producer
    if x.type != "float32" or before is None or not graph.is_read_once(x):
        return None
    if conv := Bconv.only_for(graph, x):
        return None if conv.is_zero_padded else conv.emit(**encoding)
    if before.kind == "LceDequantize":
        return ops.repeat(before, before.inputs, **encoding)
    if made_by(x, "RESHAPE", "MAX_POOL_2D"):  # These give the same either way round.
        return _as_int8(before, [_quantize(before.input(), encoding), *before.inputs[1:]], encoding)
    inputs = _int8_inputs(before, encoding)
    return _as_int8(before, inputs, encoding) if inputs else None


def _int8_inputs(op: Op, result: Encoding) -> ops.Inputs | None:
    if op.kind in _ARITHMETIC:
        inputs = [_stored(x) if x.data is None else int8_constants.affine(x) for x in op.operands]
        if not all(inputs):
            return None
        if op.kind == "CONCATENATION":
            return [_quantize(x, result) for x in inputs if x]
        return inputs
    if op.kind not in _WEIGHTED | _RESCALING or not (x := _stored(op.input())):
        return None
    if op.kind in _RESCALING:
        return [x, *op.inputs[1:]]
    is_constant = all(tensor.data is not None for tensor in op.operands[1:])
    return [x, *int8_constants.weights_and_bias(op, x.scales[0])] if is_constant else None


def _keep_quantized(graph: Graph, op: Op) -> Tensor | None:
    """Moves a DEQUANTIZE past an op whose output's range follows from its input's."""
    if op.kind not in _SCALE_KEEPING | _FIXED.keys() or not (x := _stored(op.input())):
        return None
    encoding = _encoding(*_FIXED[op.kind]) if op.kind in _FIXED else _encoding_of(x)
    return _dequantize(_as_int8(op, [x, *op.inputs[1:]], encoding))


def _binarize_int8(graph: Graph, op: Op) -> Tensor | None:
    x = _stored(op.input()) if op.kind == "LceQuantize" else None
    return ops.binarize(x, op.output.name) if x else None
