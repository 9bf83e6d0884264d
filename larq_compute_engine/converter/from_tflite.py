"""Reads a plain .tflite file as a source, such as litert-torch or TensorFlow writes."""

from collections.abc import Sequence
from dataclasses import replace

from larq_compute_engine._graph import Array, Graph, Op, Origin, Tensor, read, schema
from larq_compute_engine.converter.passes.rewriting import drop_unused
from larq_compute_engine.converter.running import Runner
from larq_compute_engine.converter.sources import Source, exported
from larq_compute_engine.converter.stepping import Node, Program, Role, role_of

_ROLES: dict[Role, set[str]] = {
    "decides": {"SIGN", "ROUND", "FLOOR", "EQUAL", "NOT_EQUAL"}
    | {"GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"},
    "clips": {"RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "MINIMUM", "MAXIMUM"},
    "elementwise": {
        "ADD",
        "SUB",
        "MUL",
        "DIV",
        "NEG",
        "CAST",
        "SELECT",
        "SELECT_V2",
        "LOGICAL_NOT",
    },
}


def load(contents: bytes, zero_is_positive: bool) -> Source:
    graph = read(contents)
    graph.make_names_unique()
    for op in graph.ops:
        if problem := _problem_with(op):
            name = (op.outputs or op.operands)[0].name
            raise ValueError(f"{op.kind}, in {name}, cannot be converted: {problem}")
    graph.input_keys = graph.input_keys or [x.name for x in graph.inputs]
    graph.output_keys = graph.output_keys or [x.name for x in graph.outputs]
    original = graph.copy()
    nodes = [_node(original, op) for op in original.ops]
    program = Program(_names(original.inputs), _names(original.outputs), nodes)
    _compute_constants(graph)
    for x in graph.activations():
        x.origin = Origin(x.name) if x.producer else None
    for x, key in zip(graph.inputs, graph.input_keys, strict=True):
        x.name = key
    return exported(graph, program, str, zero_is_positive)


def _problem_with(op: Op) -> str:
    if op.kind in schema.LCE_OPS:
        return "the file is converted already. Give the model that it was made from"
    if op.is_custom:
        return "it is a custom op. Replace the layer that uses it"
    if any(x.is_variable or x.type == "resource" for x in (*op.operands, *op.outputs)):
        return "it keeps state. Pass the state in as an input, and return it as an output"
    if any(x.sparsity or x.blocks for x in op.operands):
        return "its weights are sparse, or quantized in blocks. Give the float model"
    if any(x.scales and x.data is None for x in op.outputs):
        return "its result is quantized already. Give the float model, with --calibrate"
    return ""


def _names(tensors: Sequence[Tensor]) -> list[str]:
    return [x.name for x in tensors]


def _node(graph: Graph, op: Op) -> Node:
    part = graph.part([op], op.outputs)
    runner = Runner(part, op.outputs)

    def run(inputs: Sequence[Array]) -> Sequence[Array]:
        return [*runner(inputs).values()]

    return Node(_names(part.inputs), _names(op.outputs), run, role_of(op.kind, _ROLES))


def _compute_constants(graph: Graph) -> None:
    """Applies the weights' quantizers, which an exporter may have left to run with the model."""
    for op in graph.ops:
        is_constant = op.operands and all(x.data is not None for x in op.operands)
        if is_constant and not any(x in graph.outputs or x.is_dynamic for x in op.outputs):
            alone = replace(graph, inputs=[], ops=[op], input_keys=[])
            for x, data in Runner(alone, op.outputs)([]).items():
                constant = replace(x, data=data.copy())
                for reader in graph.readers(x):
                    reader.inputs = [constant if each is x else each for each in reader.inputs]
    drop_unused(graph)
