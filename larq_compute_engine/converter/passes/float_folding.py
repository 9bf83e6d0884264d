"""What TensorFlow's converter does for a Keras model: folds arithmetic into the float layers."""

import numpy as np

from larq_compute_engine._graph import Array, Graph, Op, Tensor, schema
from larq_compute_engine.converter.passes import ops, values
from larq_compute_engine.converter.passes.reshapes import keeps_channels, simplify_reshape
from larq_compute_engine.converter.passes.rewriting import made_by, rewrite

_LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_CODES = {kind: code for code, kind in ops.ACTIVATION_OPS.items()}
_CLAMPS = ("MINIMUM", "MAXIMUM", *_CODES, "RELU_0_TO_1")


def fold_into_float_layers(graph: Graph) -> None:
    rewrite(graph, _clamp_first)
    rewrite(graph, simplify_reshape, _fold_line, _shift_past_sum)
    rewrite(graph, _fold_activation)


def _clamp_first(graph: Graph, op: Op) -> Tensor | None:
    """Clamps before rounding, which gives the same, and shows the later passes the levels."""
    rounding = made_by(op.input(), "ROUND") if op.kind in _CLAMPS else None
    if not rounding or not graph.is_read_once(rounding.output):
        return None
    if op.output.shape != rounding.output.shape:
        return None
    if not all(x.data is not None and (x.data == np.rint(x.data)).all() for x in op.operands[1:]):
        return None
    return ops.repeat(rounding, [ops.repeat(op, [rounding.input(), *op.inputs[1:]])])


def _layer_before(graph: Graph, x: Tensor) -> Op | None:
    """Returns the layer with constant weights and no activation that only `x`'s reader needs."""
    while x.producer and keeps_channels(x.producer) and graph.is_read_once(x):
        x = x.producer.input()
    layer = made_by(x, *_LAYERS)
    if not layer or not graph.is_read_once(x) or layer.options.get(ops.ACTIVATION):
        return None
    constants = [layer.input(1), *layer.operands[_bias_position(layer) :]]
    is_float = all(each.type == "float32" for each in (x, *constants))
    return layer if is_float and all(each.data is not None for each in constants) else None


def _bias_position(layer: Op) -> int:
    return 3 if layer.kind == "TRANSPOSE_CONV" else 2


def _through_line(layer: Op, slope: Array | float, offset: Array | float) -> Tensor:
    weights, position = layer.input(1), _bias_position(layer)
    axis = 3 if layer.kind == "DEPTHWISE_CONV_2D" else 0
    scaled = np.moveaxis(np.moveaxis(np.asarray(weights.data), axis, -1) * slope, -1, axis)
    old = layer.constant(position)
    bias = (np.zeros(weights.shape[axis]) if old is None else old) * slope + offset
    inputs = [*layer.inputs[:position], ops.constant(f"{layer.output.name}/bias", bias)]
    inputs[1] = ops.constant(weights.name, scaled)
    result = ops.repeat(layer, inputs)
    if result.producer and layer.kind == "TRANSPOSE_CONV":
        result.producer.version = max(layer.version, 3)  # The first with a bias.
    return result


def _fold_line(graph: Graph, op: Op) -> Tensor | None:
    step = values.step_to(op.output)
    if not (step and step.line and (layer := _layer_before(graph, step.source))):
        return None
    result = ops.activate(_through_line(layer, *step.line), step.activation)
    return ops.reshape(result, op.output.shape)


def _shift_past_sum(graph: Graph, op: Op) -> Tensor | None:
    """(layer + shortcut) + shift, as before a shifted PReLU, becomes the layer's bias."""
    step = values.step_to(op.output)
    total = made_by(step.source, "ADD") if step and step.line and not step.activation else None
    if not (step and step.line and total and np.all(step.line[0] == 1)):
        return None
    if total.options.get(ops.ACTIVATION) or not graph.is_read_once(total.output):
        return None
    for x, shortcut in (total.operands, total.operands[::-1]):
        if (layer := _layer_before(graph, x)) and layer.output.shape == total.output.shape:
            return ops.repeat(total, [_through_line(layer, 1, step.line[1]), shortcut])
    return None


def _fold_activation(graph: Graph, op: Op) -> Tensor | None:
    before = made_by(op.input(), *_LAYERS[:3], "ADD") if op.kind in _CODES else None
    if not before or not graph.is_read_once(before.output) or op.output.type != "float32":
        return None
    # A binarizer is known by the RELU before it.
    is_plain = before.options.get(ops.ACTIVATION, schema.NO_ACTIVATION) == schema.NO_ACTIVATION
    if not is_plain or any(reader.kind == "SIGN" for reader in graph.readers(op.output)):
        return None
    result = ops.repeat(before, before.inputs)
    assert result.producer
    result.producer.options[ops.ACTIVATION] = _CODES[op.kind]
    return result
