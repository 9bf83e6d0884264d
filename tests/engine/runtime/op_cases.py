"""One op in a model of its own, with inputs, to compare with LiteRT and to seed the fuzzer."""

from dataclasses import dataclass

import numpy as np

from .oracles import run_litert
from .tflite_files import ModelWriter

STEPS = (0.125, 5)


@dataclass
class Fed:
    """An input of the model. Other operands are constants."""

    values: np.ndarray
    quantization: tuple | None = None


def fed(shape, dtype=np.float32, quantization=STEPS, seed=0):
    """Random values, few enough to tie. Only int8 and uint8 are quantized."""
    rng = np.random.default_rng([seed, *shape])
    if np.issubdtype(dtype, np.integer) and np.dtype(dtype).itemsize == 1:
        return Fed(np.array(rng.integers(0, 256, shape)).astype(dtype), quantization)
    values = rng.integers(0, 2, shape) if dtype is bool else rng.integers(-40, 41, shape) / 4
    return Fed(np.array(values).astype(dtype))


@dataclass
class Case:
    name: str
    operands: list
    settings: object = None
    # The type of each, or a type and its quantization. By default, one like the first input.
    outputs: list | int = 1
    tolerance: float = 0

    def __str__(self):
        return "-".join([self.name, *(str(values.dtype) for values in self.inputs[:1])])

    @property
    def inputs(self):
        return [operand.values for operand in self.operands if isinstance(operand, Fed)]

    def model(self):
        writer = ModelWriter()
        operands = [
            writer.input(o.values.shape, o.values.dtype, o.quantization)
            if isinstance(o, Fed)
            else writer.constant(*(o if isinstance(o, tuple) else [o]))
            for o in self.operands
        ]
        outputs = self.outputs
        if isinstance(outputs, int):
            first = next(operand for operand in self.operands if isinstance(operand, Fed))
            outputs = [(first.values.dtype, first.quantization)] * outputs
        results = [writer.output(None, *(o if isinstance(o, tuple) else [o])) for o in outputs]
        writer.op(self.name, operands, results, self.settings)
        if self.name == "BROADCAST_TO":  # LiteRT has no first version of it.
            writer.model.operatorCodes[0].version = 2
        return writer.bytes()

    def check(self, on_every_path, expected=None):
        model = self.model()
        expected = run_litert(model, self.inputs) if expected is None else expected
        for interpreter in on_every_path(model):
            for actual, right in zip(run_once(interpreter, self.inputs), expected, strict=True):
                if self.tolerance:
                    np.testing.assert_allclose(actual, right, 0, self.tolerance, strict=True)
                else:
                    np.testing.assert_array_equal(actual, right, strict=True)


def run_once(interpreter, inputs):
    """Unlike `predict`, this takes no axis for a batch, and leaves scalars as they are."""
    return interpreter._model.run(inputs)
