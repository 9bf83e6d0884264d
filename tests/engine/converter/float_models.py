"""Builds float graphs like those of TensorFlow's converter, and holds the passes to them."""

import numpy as np

from larq_compute_engine import Interpreter
from larq_compute_engine._graph import Graph, Op, Tensor, read, write
from larq_compute_engine.converter import passes
from larq_compute_engine.converter.passes import ops
from tests.engine.runtime.oracles import run_litert

PADDINGS = {"same": 0, "valid": 1}
ACTIVATIONS = {None: 0, "relu": 1, "relu1": 2, "relu6": 3}


class Net:
    """Values are small multiples of 1/8, so that sums are exact and ties are common."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        self.inputs = []

    def eighths(self, *shape):
        return (self.random.integers(-16, 17, shape) / 8).astype(np.float32)

    def signs(self, *shape):
        return self.random.choice(np.float32([-1, 1]), shape)

    def input(self, *shape):
        self.inputs.append(Tensor(f"input{len(self.inputs)}", (1, *shape)))
        return self.inputs[-1]

    def op(self, kind, *inputs, shape=None, type="float32", name=None, **options):
        tensors = [x if isinstance(x, Tensor) else ops.constant("c", x) for x in inputs]
        shape = shape or np.broadcast_shapes(*(x.shape for x in tensors))
        if "activation" in options:
            options[ops.ACTIVATION] = ACTIVATIONS[options.pop("activation")]
        return Op(kind, tensors, [Tensor(name or kind.lower(), shape, type)], options).output

    def sign(self, x, offset=0.1):
        return self.op("SIGN", self.op("ADD", self.op("SIGN", x), offset))

    def reshape(self, x, *shape):
        return ops.reshape(x, (1, *shape))

    def pad(self, x, amounts, value=0):
        return ops.pad(x, [(0, 0), *amounts, (0, 0)], value)

    def _window(self, x, taps, padding, stride, dilation=1):
        spans = [1 if padding == "same" else (k - 1) * dilation + 1 for k in taps]
        sizes = [
            (size - span) // stride + 1 for size, span in zip(x.shape[1:3], spans, strict=True)
        ]
        return sizes, {
            "padding": PADDINGS[padding],
            "stride_height": stride,
            "stride_width": stride,
        }

    def conv(self, x, weights, bias=0, padding="valid", stride=1, dilation=1, **options):
        """`weights` may be a number of channels, for 3x3 signs."""
        if isinstance(weights, int):
            weights = self.signs(weights, 3, 3, x.shape[-1])
        sizes, window = self._window(x, weights.shape[1:3], padding, stride, dilation)
        window |= {"dilation_height_factor": dilation, "dilation_width_factor": dilation}
        bias, shape = np.broadcast_to(bias, len(weights)), (1, *sizes, len(weights))
        return self.op("CONV_2D", x, weights, bias, shape=shape, **window, **options)

    def dense(self, x, weights, bias=0, **options):
        if isinstance(weights, int):
            weights = self.signs(weights, x.shape[-1])
        bias, shape = np.broadcast_to(bias, len(weights)), (*x.shape[:-1], len(weights))
        return self.op(
            "FULLY_CONNECTED", x, weights, bias, shape=shape, keep_num_dims=True, **options
        )

    def pool(self, x, kind="MAX_POOL_2D", **options):
        sizes, window = self._window(x, (2, 2), "same", 2)
        window |= {"filter_height": 2, "filter_width": 2}
        return self.op(kind, x, shape=(1, *sizes, x.shape[-1]), **window, **options)

    def batch_norm(self, x, positive=False, activation=None):
        scale = self.eighths(x.shape[-1])
        scale[:2] = 0, -0.5
        scaled = self.op("MUL", x, np.abs(scale) if positive else scale)
        return self.op("ADD", scaled, self.eighths(x.shape[-1]), activation=activation)

    def fake_quant(self, x, scale=0.25, zero_point=120):
        stored = self.op("QUANTIZE", x, type="uint8")
        stored.scales, stored.zero_points = (scale,), (zero_point,)
        return self.op("DEQUANTIZE", stored)

    def graph(self, *outputs):
        order = {}

        def visit(tensor):
            if tensor.producer and tensor.producer not in order:
                for operand in tensor.producer.operands:
                    visit(operand)
                order[tensor.producer] = None

        for tensor in outputs:
            visit(tensor)
        return Graph(self.inputs, list(outputs), list(order))

    def convert(self, *outputs, run=passes.optimize, allowed=0.0, **arguments):
        """Returns the ops' names, once the engine has given what LiteRT gives for the source."""
        source = write(self.graph(*outputs))
        self.result = read(source)
        self.reasons = run(self.result, **arguments)
        self.file = write(self.result)
        interpreter = Interpreter(self.file)
        for _ in range(4):
            x = [self.eighths(*tensor.shape) for tensor in self.inputs]
            actual = interpreter.predict(x)
            actual = actual if isinstance(actual, list) else [actual]
            for ours, theirs in zip(actual, run_litert(source, x), strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed, strict=True)
        return " ".join(op.kind.removeprefix("Lce") for op in self.result.ops)

    def convolutions(self):
        return [op for op in self.result.ops if op.kind == "LceBconv2d"]
