"""Writes .tflite files with TFLite's own generated schema, which the engine does not share."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

MODELS = Path(__file__).parents[2] / "models"
DTYPES = {
    0: np.float32,
    1: np.float16,
    2: np.int32,
    3: np.uint8,
    4: np.int64,
    6: np.bool_,
    9: np.int8,
}
TYPE_CODES = {np.dtype(dtype): code for code, dtype in DTYPES.items()}


def options(kind, **fields):
    """A table of builtin options, such as options("Pool2D", strideH=2)."""
    table = getattr(schema, f"{kind}OptionsT")()
    assert fields.keys() <= vars(table).keys()
    vars(table).update(fields)
    return table


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class ModelWriter:
    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.model = schema.ModelT(
            version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()]
        )

    def tensor(self, shape, dtype=np.float32, quantization=None):
        """`quantization` is (scale, zero point). A shape of None is left to be computed, and an
        axis of -1 is open."""
        tensor = schema.TensorT(
            name=f"t{len(self.graph.tensors)}",
            shape=[1 if size == -1 else size for size in shape or []],
            shapeSignature=list(shape) if -1 in (shape or []) else None,
            type=TYPE_CODES[np.dtype(dtype)],
        )
        if quantization:
            scale, zero_point = (np.ravel(part).tolist() for part in quantization)
            tensor.quantization = schema.QuantizationParametersT(scale=scale, zeroPoint=zero_point)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, shape, dtype=np.float32, quantization=None):
        self.graph.inputs.append(self.tensor(shape, dtype, quantization))
        return self.graph.inputs[-1]

    def output(self, shape=None, dtype=np.float32, quantization=None):
        self.graph.outputs.append(self.tensor(shape, dtype, quantization))
        return self.graph.outputs[-1]

    def constant(self, values, quantization=None):
        index = self.tensor(values.shape, values.dtype, quantization)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return index

    def op(self, name, inputs, outputs, settings=None):
        """`settings` is from options() for a builtin op, and a dict for a custom one."""
        number = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code = schema.OperatorCodeT(builtinCode=number, deprecatedBuiltinCode=min(number, 127))
        op = schema.OperatorT(len(self.model.operatorCodes), inputs=inputs, outputs=outputs)
        if number == schema.BuiltinOperator.CUSTOM:
            code.customCode = name
            op.customOptions = list(flexbuffers.Dumps(settings)) if settings else None
        elif settings:
            op.builtinOptions = settings
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(settings).__name__[:-1])
        self.model.operatorCodes.append(code)
        self.graph.operators.append(op)
        return self

    def sign(self, inputs, outputs):
        """Adds a signature, from dicts of tensors by name."""
        sides = ([schema.TensorMapT(*item) for item in side.items()] for side in (inputs, outputs))
        self.model.signatureDefs = [schema.SignatureDefT(*sides, "serving_default")]
        return self

    def bytes(self):
        return serialize(self.model)
