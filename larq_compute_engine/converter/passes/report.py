"""Finds the quantized layers that got no binary op, and says why."""

from collections.abc import Collection

from larq_compute_engine._graph import Graph, Op
from larq_compute_engine._graph.bit_planes import is_sign_product
from larq_compute_engine.converter.passes.binary_layers import NotBinary, binary_form, scales_of
from larq_compute_engine.converter.passes.low_bit_layers import low_bit_form
from larq_compute_engine.converter.passes.reshapes import keeps_channels

WEIGHTED_OPS = (
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "CONV_3D", "CONV_3D_TRANSPOSE"),
    *("FULLY_CONNECTED", "BATCH_MATMUL"),
)
_LOW_BIT_OPS = ("LceBconv2d", "LceLowBitConv2d")
# With fewer, a channel's weights may share a magnitude by design, as in a difference filter.
FEWEST_TELLING_WEIGHTS = 9


def float_layers(graph: Graph, quantized: Collection[str], target: str) -> dict[str, str]:
    """The reason for each. `quantized` names the layers that are known to have a quantizer."""
    reasons: dict[str, str] = {}
    for op in graph.ops:
        if op.kind in WEIGHTED_OPS and (op.output.name in quantized or _has_binary_weights(op)):
            if _is_pointwise_half(op) or is_sign_product(op):
                continue
            try:
                (binary_form if target == "xcore" else low_bit_form)(op, target)
            except NotBinary as reason:
                reasons.setdefault(op.output.name, str(reason))
    binary = {op.output.name for op in graph.ops if op.kind in _LOW_BIT_OPS or is_sign_product(op)}
    for name in quantized:
        if name not in binary:
            reasons.setdefault(name, "TensorFlow did not make it a convolution or a dense layer")
    return reasons


def _is_pointwise_half(op: Op) -> bool:
    """A separable layer has no quantizer between its halves, so its second stays in float."""
    before = op.input().producer
    while before and keeps_channels(before):
        before = before.input().producer
    return bool(before and before.kind in _LOW_BIT_OPS and before.output.name == op.output.name)


def _has_binary_weights(op: Op) -> bool:
    """Weights that an optimizer such as Bop keeps binary have no quantizer to go by."""
    weights = op.constant(1)
    if weights is None or weights.dtype.kind != "f":
        return False
    if op.kind == "DEPTHWISE_CONV_2D":
        weights = weights.T
    if weights[0].size < FEWEST_TELLING_WEIGHTS or not weights.min() < 0 < weights.max():
        return False
    return scales_of(weights) is not None
