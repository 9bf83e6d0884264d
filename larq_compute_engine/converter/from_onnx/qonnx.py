"""Spells QONNX's quantizers, which Brevitas exports, in ONNX's own ops."""

from collections.abc import Iterator, Mapping

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from larq_compute_engine._graph import Array

QUANTIZERS = ("BipolarQuant", "Quant", "IntQuant")
_ROUNDINGS = {"ROUND": "Round", "HALF_EVEN": "Round", "FLOOR": "Floor", "CEIL": "Ceil"}


def expand(node: NodeProto, constants: Mapping[str, Array]) -> Iterator[NodeProto]:
    """Raises ValueError for a quantizer that they cannot express."""
    if not all(name in constants for name in node.input[1:]):
        raise ValueError("its scale depends on the input")
    scale, *rest = (constants[name] for name in node.input[1:])
    zero, bits = rest or (np.zeros(()), np.ones(()))
    settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    is_signed, is_narrow = settings.get("signed", 1), settings.get("narrow", 0)
    mode = settings.get("rounding_mode", b"ROUND").decode().upper()
    if mode not in _ROUNDINGS:
        raise ValueError(f"it has the rounding mode {mode}")
    steps: list[tuple[str, list[Array | float]]] = (
        [("Div", [scale]), ("Add", [zero])] if rest else []
    )
    if is_signed and (bits == 1).all():
        steps += [("GreaterOrEqual", [0]), ("Where", [1, -1])]
    else:
        count = 2.0**bits
        low, high = (
            (is_narrow - count / 2, count / 2 - 1) if is_signed else (0, count - 1 - is_narrow)
        )
        steps += [("Max", [low]), ("Min", [high]), (_ROUNDINGS[mode], [])]
    steps += [("Sub", [zero]), ("Mul", [scale])]

    x = node.input[0]
    for number, (kind, operands) in enumerate(steps, 1):
        result = node.output[0] if number == len(steps) else f"{node.output[0]}/{number}"
        names = [f"{result}/operand{position}" for position in range(len(operands))]
        for name, operand in zip(names, operands, strict=True):
            value = numpy_helper.from_array(np.asarray(operand, np.float32))
            yield helper.make_node("Constant", [], [name], value=value)
        step = helper.make_node(kind, [x, *names], [result], node.name)
        step.metadata_props.extend(node.metadata_props)
        yield step
        x = result
