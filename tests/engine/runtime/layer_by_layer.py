"""Checks a model one op at a time, each against an oracle that is given the same input.

A deep binary network is chaotic: one rounding difference flips a sign, and its output moves by
tens of percent. So this, and not a wider tolerance, is how to check one:

    python -m tests.engine.runtime.layer_by_layer MODEL.tflite...

Each model needs a MODEL.npz beside it with inputs `x`.
"""

import copy
import os
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from . import oracles
from .tflite_files import DTYPES, serialize

FLOAT_TOLERANCE = 1e-4  # Of the layer's largest output.


def constant(model, index):
    tensor = model.subgraphs[0].tensors[index]
    data = model.buffers[tensor.buffer].data
    if index < 0 or data is None or not len(data):
        return None
    return np.frombuffer(bytes(data), DTYPES[tensor.type]).reshape(tensor.shape)


def single_op_model(model, op):
    """Returns the file, and the tensors that are its inputs."""
    tensors = model.subgraphs[0].tensors
    used = list(dict.fromkeys(int(i) for i in [*op.inputs, *op.outputs] if i >= 0))
    fed = [i for i in used if i not in op.outputs and constant(model, i) is None]
    renumber = {-1: -1} | {old: new for new, old in enumerate(used)}
    alone = copy.copy(op)
    alone.opcodeIndex = 0
    alone.inputs, alone.outputs = ([renumber[i] for i in part] for part in (op.inputs, op.outputs))
    graph = schema.SubGraphT(
        [copy.copy(tensors[i]) for i in used], [renumber[i] for i in fed], alone.outputs, [alone]
    )
    buffers = [schema.BufferT(), *(model.buffers[tensor.buffer] for tensor in graph.tensors)]
    for position, tensor in enumerate(graph.tensors):
        tensor.buffer = position + 1
    codes = [model.operatorCodes[op.opcodeIndex]]
    return serialize(schema.ModelT(3, codes, [graph], buffers=buffers)), fed


def quantization(tensor):
    is_int8 = tensor.type == schema.TensorType.INT8
    return (tensor.quantization.scale[0], tensor.quantization.zeroPoint[0]) if is_int8 else None


def expected_output(model, op, file, inputs):
    tensors = model.subgraphs[0].tensors
    name = model.operatorCodes[op.opcodeIndex].customCode
    if name is None:
        return oracles.run_litert(file, inputs)[0]
    if name == b"LceQuantize":
        return oracles.quantize(inputs[0], (quantization(tensors[op.inputs[0]]) or (1, 0))[1])
    if name == b"LceDequantize":
        return oracles.unpack(inputs[0], tensors[op.outputs[0]].shape[-1])
    settings = flexbuffers.Loads(bytes(op.customOptions))
    if name == b"LceBMaxPool2d":
        return oracles.max_pool(inputs[0], settings)
    constants = [constant(model, index) for index in op.inputs[1:]]
    return oracles.convolve(inputs[0], *constants, settings, quantization(tensors[op.outputs[0]]))


def check(lce, path, sample):
    """Returns the largest relative error of a float layer. Ops must have one output."""
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    graph = model.subgraphs[0]
    values = {graph.inputs[0]: sample}
    largest = 0.0
    for position, op in enumerate(graph.operators):
        file, fed = single_op_model(model, op)
        if not fed:  # It makes weights, as from float16. The run of the whole model checks it.
            (weights,) = oracles.run_litert(file, [])
            graph.tensors[op.outputs[0]].buffer = len(model.buffers)
            model.buffers.append(schema.BufferT(weights.ravel().view(np.uint8)))
            continue
        inputs = [values[index] for index in fed]
        actual = values[op.outputs[0]] = lce.Interpreter(file).predict(inputs)
        expected = expected_output(model, op, file, inputs)
        assert actual.shape == expected.shape, f"op {position}"
        error = np.abs(actual.astype(np.float64) - expected).max()
        if actual.dtype == np.float32:
            error /= np.abs(expected).max()
            largest = max(largest, error)
        allowed = {"float32": FLOAT_TOLERANCE, "int8": 1, "int32": 0}[actual.dtype.name]
        assert error <= allowed, f"op {position} is off by {error}"
    # Fusion, threads and the reuse of memory must not change a bit.
    whole = lce.Interpreter(path, num_threads=2).predict(sample)
    np.testing.assert_array_equal(whole, values[graph.outputs[0]])
    return largest


if __name__ == "__main__":
    import larq_compute_engine

    for path in map(Path, sys.argv[1:]):
        samples = np.load(path.with_suffix(".npz"))["x"]
        for kernel_path in larq_compute_engine.kernel_paths():
            os.environ["LCE_ISA"] = kernel_path
            error = max(check(larq_compute_engine, path, x[np.newaxis]) for x in samples)
            print(f"{path.stem} on {kernel_path}: largest layer error {error:.1e}")
