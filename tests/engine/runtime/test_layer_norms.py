"""Layer normalization in each form that TensorFlow emits: one step, with LiteRT's result."""

import json
import subprocess

import numpy as np
import pytest

from .op_cases import run_once
from .oracles import run_litert
from .tflite_files import ModelWriter, options

SHAPE = (2, 7, 37)


class Net:
    """Tensors are indices, and arrays or lists become constants."""

    def __init__(self, shape):
        self.writer = ModelWriter()
        self.x = self.writer.input(shape)
        self.rng = np.random.default_rng(0)

    def __call__(self, name, *operands, settings=None):
        arrays = [np.int32(o) if isinstance(o, list) else o for o in operands]
        inputs = [o if isinstance(o, int) else self.writer.constant(o) for o in arrays]
        output = self.writer.tensor(None)
        self.writer.op(name, inputs, [output], settings)
        return output

    def weights(self, *shape):
        return self.rng.normal(size=shape or SHAPE[-1]).astype(np.float32)

    def mean(self, x, axes=(-1,), keep=True):
        return self("MEAN", x, list(axes), settings=options("Reducer", keepDims=keep))

    def root(self, variance, name="RSQRT"):
        return self(name, self("ADD", variance, np.float32(0.1)))

    def moments(self, x, axes=(-1,), keep=True):
        mean = self.mean(x, axes, keep)
        return mean, self.root(self.mean(self("SQUARED_DIFFERENCE", x, mean), axes, keep))

    def normalize(self, x, mean, factor, beta):
        return self("ADD", self("MUL", x, factor), self("SUB", beta, self("MUL", mean, factor)))


def keras_2(net, axes=(-1,), shape=SHAPE[-1:]):
    mean, r = net.moments(net.x, axes)
    return net.normalize(net.x, mean, net("MUL", r, net.weights(*shape)), net.weights(*shape))


def over_two_axes(net):
    return keras_2(net, (1, 2), SHAPE[1:])


def without_weights(net):
    mean, r = net.moments(net.x)
    return net("ADD", net("MUL", net.x, r), net("MUL", net("NEG", mean), r))


def as_batch_normalization(net, back=(0, 3, 1, 2)):
    columns = net("TRANSPOSE", net("RESHAPE", net.x, [1, 14, 37, 1]), [0, 2, 3, 1])
    mean, r = net.moments(columns, (0, 1, 2), keep=False)
    y = net.normalize(columns, mean, net("MUL", r, net.weights(14)), net.weights(14))
    y = net("MUL", net("RESHAPE", net("TRANSPOSE", y, list(back)), list(SHAPE)), net.weights())
    return net("ADD", y, net.weights(), settings=options("Add", fusedActivationFunction=1))


def keras_3(net):
    mean = net.mean(net.x)
    centered = net("SUB", net.x, mean)
    variance = net.mean(net("SQUARED_DIFFERENCE", net.x, mean))
    error = net("SQUARE", net.mean(centered))
    r = net.root(net("SUB", variance, error, settings=options("Sub", fusedActivationFunction=1)))
    return net("ADD", net("MUL", centered, net("MUL", r, net.weights())), net.weights())


def by_hand(net):
    centered = net("SUB", net.x, net.mean(net.x))
    y = net("DIV", centered, net.root(net.mean(net("MUL", centered, centered)), "SQRT"))
    return net("ADD", net.weights(), net("MUL", net.weights(), y))


def over_the_middle_axis(net):
    return keras_2(net, (1,))


def with_two_sets_of_axes(net):
    mean = net.mean(net.x)
    r = net.root(net.mean(net("SQUARED_DIFFERENCE", net.x, mean), (1, 2)))
    return net.normalize(net.x, mean, r, net.weights())


def with_the_mean_added(net):
    mean, r = net.moments(net.x)
    return net("ADD", net("MUL", net.x, r), net("MUL", mean, r))


def with_a_weight_for_each_value(net):
    return keras_2(net, shape=SHAPE)


def not_turned_back(net):
    return as_batch_normalization(net, back=(2, 1, 0, 3))


def with_its_mean_read_again(net):
    mean, r = net.moments(net.x)
    return net("MAXIMUM", net.normalize(net.x, mean, r, net.weights()), mean)


def shifted_before_it_is_scaled(net):
    return net("MUL", keras_2(net), net.weights())


FUSED = ["LayerNormalization"]
# With the steps that each becomes, or None if it is no layer normalization that may be fused.
FORMS = {
    **dict.fromkeys([keras_2, over_two_axes, without_weights, as_batch_normalization], FUSED),
    **dict.fromkeys([keras_3, by_hand], FUSED),
    with_its_mean_read_again: ["MEAN", *FUSED, "MAXIMUM"],
    shifted_before_it_is_scaled: [*FUSED, "MUL"],
    **dict.fromkeys([over_the_middle_axis, with_two_sets_of_axes, with_the_mean_added]),
    **dict.fromkeys([with_a_weight_for_each_value, not_turned_back]),
}


def model_of(form):
    net = Net(SHAPE)
    net.writer.graph.outputs = [form(net)]
    return net.writer.bytes()


@pytest.mark.parametrize("form", FORMS)
def test_result(on_every_path, form):
    model = model_of(form)
    x = [np.random.default_rng(1).normal(3, 2, SHAPE).astype(np.float32)]
    for interpreter in on_every_path(model):
        np.testing.assert_allclose(run_once(interpreter, x), run_litert(model, x), 1e-5, 1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_steps(engine_build, tmp_path, form):
    (model := tmp_path / "model.tflite").write_bytes(model_of(form))
    flags = ["--json", "--enable_op_profiling", "--max_secs=0", "--warmup_min_secs=0"]
    report = subprocess.check_output(
        [engine_build / "lce_benchmark_model", f"--graph={model}", *flags]
    )
    steps = [step["op"] for step in json.loads(report)["ops"]]
    assert steps == FORMS[form] if FORMS[form] else FUSED[0] not in steps
