"""Runs one ONNX node in ONNX Runtime."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime
from onnx import NodeProto, helper

from larq_compute_engine._graph import Array

_IR_VERSION = 10
_ONLY_FATAL = 4


class Evaluator:
    """Takes the node's computed inputs, in their order. They must keep their types."""

    def __init__(self, node: NodeProto, opset: int, constants: Mapping[str, Array]) -> None:
        self._node, self._opset = node, opset
        self._constants = {name: constants[name] for name in node.input if name in constants}
        self.inputs = [name for name in dict.fromkeys(node.input) if name and name not in constants]
        self.outputs = [name for name in node.output if name]
        self._session: Any = None

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        feeds = self._constants | dict(zip(self.inputs, inputs, strict=True))
        feeds = {name: np.require(value, requirements="C") for name, value in feeds.items()}
        try:
            self._session = self._session or self._start(feeds)
            return [*self._session.run(self.outputs, feeds)]
        except Exception as error:  # Its exceptions have no base of their own.
            raise ValueError(f"ONNX Runtime cannot run it ({error})") from None

    def _start(self, feeds: Mapping[str, Array]) -> Any:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), None)
            for name, x in feeds.items()
        ]
        outputs = [*map(helper.make_empty_tensor_value_info, self.outputs)]
        model = helper.make_model(
            helper.make_graph([self._node], "node", inputs, outputs),
            opset_imports=[helper.make_opsetid("", self._opset)],
            ir_version=_IR_VERSION,
        )
        options = onnxruntime.SessionOptions()
        # There is a session for each node, so none may keep threads or memory.
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        options.log_severity_level = _ONLY_FATAL
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
