"""Turns an ONNX graph into TFLite's float ops.

Each node is run once as it is read. That gives its shapes and, if it needs no input, its values.
"""

import ast
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper, inliner, numpy_helper

from larq_compute_engine._graph import Array, Graph, Op, Origin, Tensor
from larq_compute_engine.converter import Shapes
from larq_compute_engine.converter.from_onnx import elementwise, layers, moving, qonnx
from larq_compute_engine.converter.from_onnx.call import Call, Unsupported
from larq_compute_engine.converter.from_onnx.evaluating import Evaluator
from larq_compute_engine.converter.from_onnx.loading import inputs_of, opset_of
from larq_compute_engine.converter.passes import ops
from larq_compute_engine.converter.passes.rewriting import drop_unused
from larq_compute_engine.converter.sources import Source, exported
from larq_compute_engine.converter.stepping import Node, Program, Role, role_of

TRANSLATIONS = elementwise.TRANSLATIONS | layers.TRANSLATIONS | moving.TRANSLATIONS

_ROLES: dict[Role, set[str]] = {
    "decides": {"Sign", "Round", "Floor", "QuantizeLinear"}
    | {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"},
    "clips": {"Relu", "Clip", "Min", "Max"},
    "elementwise": {
        "Add",
        "Sub",
        "Mul",
        "Div",
        "Neg",
        "Not",
        "Cast",
        "CastLike",
        "Where",
        "Identity",
    },
}
# Their results follow from their inputs' shapes.
_OF_SHAPES = ("Shape", "Size")
_OLDEST_WITH_COMPARISONS = 12


def translate(model: ModelProto, shapes: Shapes, zero_is_positive: bool) -> Source:
    model = inliner.inline_local_functions(model) if model.functions else model
    inputs = inputs_of(model, shapes)
    reader = _Reader(model, inputs)
    reader.read(model.graph.node)
    names = [x.name for x in model.graph.output]
    graph = Graph(inputs, [*map(reader.output, names)], [], [x.name for x in inputs], names)
    graph.ops = reader.ops
    drop_unused(graph)
    graph.make_names_unique()
    program = Program(graph.input_keys, names, reader.nodes)
    return exported(graph, program, reader.places.__getitem__, zero_is_positive)


class _Reader:
    def __init__(self, model: ModelProto, inputs: Sequence[Tensor]) -> None:
        self._opset = opset_of(model)
        self._constants = {x.name: numpy_helper.to_array(x) for x in model.graph.initializer}
        self._trial: dict[str, Array] = {x.name: np.zeros(x.shape, x.type) for x in inputs}
        self._tensors = {x.name: x for x in inputs}
        self._splits: dict[str, NodeProto] = {}
        self._known: set[Op] = set()
        self.ops: list[Op] = []
        self.nodes: list[Node] = []
        self.places: dict[str, str] = {}
        """Where in the model each value comes from."""

    def read(self, nodes: Iterable[NodeProto]) -> None:
        for node in nodes:
            try:
                if node.op_type in qonnx.QUANTIZERS:
                    for each in qonnx.expand(node, self._constants):
                        self._read(each, max(self._opset, _OLDEST_WITH_COMPARISONS))
                elif node.op_type == "SplitToSequence":
                    self._splits[node.output[0]] = node
                elif node.op_type == "SequenceAt" and node.input[0] in self._splits:
                    self._read(self._as_slice(node), self._opset)
                else:
                    self._read(self._with_pads(node), self._opset)
            except ValueError as error:
                raise ValueError(
                    f"{node.op_type}, in {_place(node)}, cannot be converted: {error}. Replace "
                    "that layer, or leave it out of the exported model"
                ) from None

    def output(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise ValueError(f"output '{name}' depends on no input; leave it out")
        x, type = self._tensors[name], self._trial[name].dtype
        if type.kind != "f" and x.type != type.name:
            x = ops.apply("CAST", [x], Tensor(name, x.shape, type.name))
            self._add(x)
        return x

    def _read(self, node: NodeProto, opset: int) -> None:
        kind, run = node.op_type, Evaluator(node, opset, self._constants)
        if node.domain not in ("", "ai.onnx"):
            raise Unsupported(f"it is a custom op of {node.domain}")
        if kind.startswith(("Random", "Bernoulli", "Multinomial")):
            raise Unsupported("it gives random numbers")
        is_constant = not run.inputs or kind in _OF_SHAPES
        is_constant |= kind == "CastLike" and node.input[0] in self._constants
        has_body = any(each.HasField("g") for each in node.attribute)
        if has_body or not (is_constant or kind in TRANSLATIONS or kind == "Split"):
            raise Unsupported("the converter has no such op")
        if missing := [name for name in run.inputs if name not in self._trial]:
            raise RuntimeError(
                f"the file is invalid: {_place(node)} reads '{missing[0]}', which no earlier node "
                "gives. If PyTorch wrote it, export it again with optimize=False"
            )
        if unknown := [name for name in run.inputs if name not in self._tensors]:
            raise Unsupported(f"it reads '{unknown[0]}', which the converter cannot give")
        results = run([self._trial[name] for name in run.inputs])
        if is_constant:
            self._constants.update(zip(run.outputs, results, strict=True))
            return
        self._trial.update(zip(run.outputs, results, strict=True))
        self.nodes.append(Node(run.inputs, run.outputs, run, role_of(kind, _ROLES)))

        given = [self._constants.get(name, self._trial.get(name)) for name in node.input]
        attributes = {each.name: _attribute(each) for each in node.attribute}
        inputs = [self._tensor(name) if name else None for name in node.input]
        call = Call(kind, _layer(node), inputs, attributes, given, results, opset)
        made = moving.split(call) if kind == "Split" else [TRANSLATIONS[kind](call)]
        for name, x in zip(run.outputs, made, strict=False):
            self._tensors[name], self.places[name] = x, _place(node)
            if x.producer and x.producer not in self._known:
                x.origin = Origin(name)
            self._add(x)

    def _with_pads(self, node: NodeProto) -> NodeProto:
        """Spells out PyTorch's padding="same", which ONNX Runtime refuses with a dilation."""
        given = {each.name: _attribute(each) for each in node.attribute}
        is_same = node.op_type == "Conv" and given.pop("auto_pad", "") == "SAME_UPPER"
        if (
            not is_same
            or max(given.get("strides", [1])) > 1
            or node.input[1] not in self._constants
        ):
            return node
        sizes = self._constants[node.input[1]].shape[2:]
        totals = np.subtract(sizes, 1) * given.get("dilations", 1)
        given["pads"] = np.concatenate([totals // 2, totals - totals // 2]).tolist()
        padded = helper.make_node("Conv", node.input, node.output, node.name, **given)
        padded.metadata_props.extend(node.metadata_props)
        return padded

    def _as_slice(self, node: NodeProto) -> NodeProto:
        """Returns the Slice that takes one part of a split, as PyTorch's `chunk` is exported."""
        split = self._splits[node.input[0]]
        if len(split.input) < 2 or node.input[1] not in self._constants:
            raise Unsupported("its split has no sizes, or its position is computed")
        axis = next((each.i for each in split.attribute if each.name == "axis"), 0)
        run = Evaluator(split, self._opset, self._constants)
        parts = run([self._trial[name] for name in run.inputs])[0]
        ends = np.cumsum([0, *(part.shape[axis] for part in parts)])
        position = self._constants[node.input[1]].item() % len(parts)
        bounds = {"start": ends[position], "end": ends[position + 1], "axis": axis}
        operands = {f"{node.output[0]}/{key}": np.array([n], np.int64) for key, n in bounds.items()}
        self._constants |= operands
        return helper.make_node("Slice", [split.input[0], *operands], node.output, node.name)

    def _tensor(self, name: str) -> Tensor:
        if (data := self._constants.get(name)) is None:
            return self._tensors[name]
        return ops.constant(name, data, "float32" if data.dtype.kind == "f" else data.dtype.name)

    def _add(self, x: Tensor) -> None:
        if (op := x.producer) and op not in self._known:
            self._known.add(op)
            for operand in op.operands:
                self._add(operand)
            self.ops.append(op)


def _attribute(attribute: Any) -> Any:
    value = helper.get_attribute_value(attribute)
    return value.decode() if isinstance(value, bytes) else value


def _layer(node: NodeProto) -> str:
    """Returns the name of the module that a node comes from, as either exporter records it."""
    notes = {each.key: each.value for each in node.metadata_props}
    scopes = ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))[:-1]
    module = scopes[-1] if scopes else node.name.rpartition("/")[0].strip("/")
    return str(module or node.name or node.output[0])


def _place(node: NodeProto) -> str:
    layer = _layer(node)
    return f"{layer} (node {node.name})" if node.name and node.name != layer else layer
