"""The source graph, with each quantizer's input open to a nudge, and its output replaced."""

from collections.abc import Hashable, Sequence

import numpy as np
import tensorflow as tf

from larq_compute_engine._graph import Array
from larq_compute_engine.converter.comparing import Verdict, is_outside, trimmed
from larq_compute_engine.converter.frontend import layers
from larq_compute_engine.converter.frontend.freezing import FrozenModel
from larq_compute_engine.converter.frontend.graph_defs import session

_DECIDING_NODES = {"Sign", "Round", "Greater", "GreaterEqual", "Less", "LessEqual"}
_CLIPPING_NODES = {"Relu", "Relu6", "Maximum", "Minimum"}
_FLOAT = tf.float32.as_datatype_enum
_QUANTIZER_DEPTH = 5


class GuidedSource:
    def __init__(self, source: FrozenModel, quantizers: list[str]) -> None:
        self._source = source
        self._quantizers = quantizers
        self._theirs = [f"{name}:0" for name in quantizers]
        self._plain = session(source.graph_def)
        self._graph_def = type(source.graph_def)()
        self._graph_def.CopyFrom(source.graph_def)
        self._nodes = {node.name: node for node in self._graph_def.node}
        computed = layers.downstream(source.graph_def, (x.op.name for x in source.inputs))
        self._ours = self._replace_outputs(computed)
        self._nudges = self._add_nudges(computed)
        self._session = session(self._graph_def)

    def close(self) -> None:
        self._plain.close()
        self._session.close()

    def run(self, inputs: Sequence[Array], ours: Sequence[Array], tolerance: float) -> Verdict:
        feeds = dict(zip((x.name for x in self._source.inputs), inputs, strict=True))
        outputs = [x.name for x in self._source.outputs]
        unguided, theirs = self._plain.run([outputs, self._theirs], feeds)
        ours = [trimmed(values, like.shape) for values, like in zip(ours, theirs, strict=True)]
        feeds.update(zip(self._ours, ours, strict=True))
        guided, exact, before = self._session.run(
            [outputs, self._theirs, self._nudges], feeds | dict.fromkeys(self._nudges, 0)
        )
        differs = list(map(is_outside, ours, exact))
        if not any(x.any() for x in differs):
            return Verdict(unguided, guided, differs, differs)
        sizes = {key: np.abs(x[np.isfinite(x)]).max(initial=0) for key, x in before.items()}
        up, down = (
            self._session.run(self._theirs, feeds | {key: share * x for key, x in sizes.items()})
            for share in (tolerance, -tolerance)
        )
        return Verdict(unguided, guided, differs, list(map(is_outside, ours, exact, up, down)))

    def _add(self, name: str, op: str, *inputs: str) -> str:
        node = self._graph_def.node.add(name=name, op=op, input=inputs)
        node.attr["T" if inputs else "dtype"].type = _FLOAT
        return f"{name}:0"

    def _replace_outputs(self, computed: set[str]) -> list[str]:
        ours = [self._add(f"{name}/lce_ours", "Placeholder") for name in self._quantizers]
        # The converter merges the quantizers of layers that read the same tensor.
        by_recipe = dict(zip(map(self._recipe, self._quantizers), ours, strict=True))
        kinds = {self._nodes[name].op for name in self._quantizers}
        replaced = {
            name: by_recipe.get(self._recipe(name))
            for name, node in self._nodes.items()
            if node.op in kinds and name in computed
        }
        for node in self._nodes.values():
            node.input[:] = [replaced.get(x.removesuffix(":0")) or x for x in node.input]
        return ours

    def _recipe(self, name: str, depth: int = _QUANTIZER_DEPTH) -> Hashable:
        """Equal only for nodes that compute the same."""
        node = self._nodes.get(name)
        if node is None or not depth or node.op == "Placeholder":
            return name
        settings = {key: hash(value.SerializeToString()) for key, value in node.attr.items()}
        operands = (self._recipe(x, depth - 1) for x in node.input)
        return node.op, *sorted(settings.items()), *operands

    def _adds_signs(self, name: str) -> bool:
        """Such a sum is exact. A nudge would excuse any value in place of SteTern's zero."""
        node = self._nodes.get(name)
        if node is None or node.op not in ("Add", "AddV2"):
            return False
        signs = {x for x, source in self._nodes.items() if source.op == "Sign"}
        return all(x.removesuffix(":0").removesuffix("/lce_ours") in signs for x in node.input)

    def _add_nudges(self, computed: set[str]) -> dict[str, str]:
        """Returns each nudge's placeholder, with the tensor that it is added to."""
        nudges: dict[str, str] = {}
        for node in self._nodes.values():
            is_float = "T" in node.attr and node.attr["T"].type == _FLOAT
            decides = node.op.startswith("FakeQuant") or (node.op in _DECIDING_NODES and is_float)
            if not decides or node.name not in computed or self._adds_signs(node.input[0]):
                continue
            # After a ReLU, a nudge would also move all the values that are clearly negative.
            while (before := self._nodes.get(node.input[0])) and before.op in _CLIPPING_NODES:
                node = before
            if f"{node.name}/lce_nudge:0" not in nudges:
                x, nudge = node.input[0], self._add(f"{node.name}/lce_nudge", "Placeholder")
                nudges[nudge] = x if ":" in x else f"{x}:0"
                node.input[0] = self._add(f"{node.name}/lce_nudged", "AddV2", x, nudge)
        return nudges
