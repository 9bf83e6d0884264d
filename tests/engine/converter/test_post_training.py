"""Int8 from a representative dataset."""

import importlib
import os

import numpy as np
import pytest

from tests.engine.runtime.oracles import run_litert


class Quantized:
    """A graph in float and in int8, with the samples that it was calibrated on."""

    def __init__(self, lce, net, *outputs, **boundaries):
        modules = ("passes", "running", "passes.post_training")
        passes, running, post_training = (
            importlib.import_module(f"larq_compute_engine.converter.{name}") for name in modules
        )
        graphs = importlib.import_module("larq_compute_engine._graph")
        source = graphs.write(net.graph(*outputs))
        self.graph = graph = graphs.read(source)
        passes.optimize(graph, for_int8=True)
        shapes = [(64, *x.shape[1:]) for x in graph.inputs]
        self.x = [net.random.normal(size=shape).astype(np.float32) for shape in shapes]
        self.expected = lce.Interpreter(source).predict(self.x)
        batches = ([x[np.newaxis] for x in sample] for sample in zip(*self.x, strict=True))
        ranges = running.measure_ranges(graph, batches)
        post_training.quantize_after_training(graph, ranges, **boundaries)
        graph.make_names_unique()
        self.file = graphs.write(graph)
        self.interpreter = lce.Interpreter(self.file)
        self.actual = self.interpreter.predict(self.x)
        self.ops = " ".join(
            op.kind.removeprefix("Lce") + ":8" * (op.output.type == "int8") for op in graph.ops
        )

    def values(self, tensor):
        """As the file defines them, so with no offset taken away."""
        values = self.interpreter.predict_tensors(self.x, tensor.name)[tensor.name]
        return (values - float(tensor.zero_points[0])) * tensor.scales[0]

    def check(self):
        """Holds each op to its float form, as `lce convert` does."""
        module = importlib.import_module("larq_compute_engine.converter.int8_check")
        return module.Int8Check(self.graph, self.graph.unrounded)([x[:1] for x in self.x])

    def only(self, kind):
        (op,) = (op for op in self.graph.ops if op.kind == kind)
        return op

    @property
    def error(self):
        return np.sqrt(np.mean((self.actual - self.expected) ** 2)) / self.expected.std()


@pytest.fixture
def quantized(lce, net):
    return lambda *outputs, **options: Quantized(lce, net, *outputs, **options)


def weights(net, *shape):
    return net.random.normal(size=shape).astype(np.float32) / np.sqrt(np.prod(shape[1:]))


def layer(net, x, channels, **options):
    return net.conv(x, weights(net, channels, 1, 1, x.shape[-1]), **options)


def binary_block(net, x):
    signs = net.signs(x.shape[-1], 3, 3, x.shape[-1]) / 16
    return net.op("ADD", x, net.conv(net.pad(net.sign(x), [(1, 1)] * 2, 1), signs))


def test_stock_kernels_run_what_lies_between_layers(net, quantized):
    x = layer(net, net.input(6, 6, 8), 8, bias=net.eighths(8), activation="relu6")
    branches = net.op("LOGISTIC", layer(net, x, 8)), net.op("HARD_SWISH", layer(net, x, 8))
    x = net.op("ADD", net.op("MUL", *branches), x)
    x = net.op("CONCATENATION", x, net.op("TANH", x), shape=(1, 6, 6, 16), axis=3)
    x = net.reshape(net.pool(net.pool(x), "AVERAGE_POOL_2D"), 64)
    model = quantized(net.op("LOGISTIC", net.dense(x, weights(net, 5, 64))))
    assert [op for op in model.ops.split() if ":8" not in op] == ["DEQUANTIZE", "LOGISTIC"]
    assert model.error < 0.03
    (theirs,) = run_litert(model.file, [model.x[0][:1]])
    np.testing.assert_allclose(theirs, model.expected[:1], atol=0.03)


def test_weights_are_symmetric_for_each_channel(net, quantized):
    sizes = np.float32([1, 1e-3, 30])
    model = quantized(net.dense(net.input(9), weights(net, 3, 9) * sizes[:, None], sizes))
    _, stored, bias = model.only("FULLY_CONNECTED").operands
    assert (np.abs(stored.data).max(axis=1) == 127).all()
    assert (stored.zero_points, bias.type) == ((0, 0, 0), "int32")
    np.testing.assert_allclose(bias.data * bias.scales, sizes, rtol=1e-3)


@pytest.mark.parametrize("activation", [None, "relu"])
@pytest.mark.parametrize("binarizer", ["sign", "heaviside"])
@pytest.mark.parametrize("between", [None, "LEAKY_RELU", "CONCATENATION"])
def test_a_layer_keeps_its_signs(net, quantized, activation, binarizer, between):
    """Some channels are far smaller than a step, and one is exactly zero."""
    sizes = np.float32([1, 1, 1, 1, 1e-3, 1e-3, 1e-3, 0])[:, None, None, None]
    y = net.conv(net.input(6, 6, 64), weights(net, 8, 1, 1, 64) * sizes, activation=activation)
    if between == "LEAKY_RELU":
        y = net.op(between, y, alpha=0.1)
    elif between:
        y = net.op(between, y, y, shape=(1, 12, 6, 8), axis=1)
    model = quantized(net.sign(y) if binarizer == "sign" else net.op("SIGN", net.op("RELU", y)))
    assert "CONV_2D:8" in model.ops
    changed = model.actual != model.expected
    # What is left comes from rounding the inputs and the weights. To the nearest step, it is half.
    assert changed[..., :4].mean() < 0.005
    assert changed[..., 4:7].mean() < 0.06
    assert not changed[..., 7].any()


@pytest.mark.parametrize("activation", [None, "relu"])
@pytest.mark.parametrize("is_pooled", [False, True])
def test_a_threshold_before_a_binarizer_moves_into_the_layer(net, quantized, activation, is_pooled):
    y = layer(net, net.input(6, 6, 64), 16, bias=net.eighths(16) / 4, activation=activation)
    model = quantized(net.sign(net.batch_norm(net.pool(y) if is_pooled else y, is_pooled)))
    assert model.ops == f"QUANTIZE:8 CONV_2D:8 Quantize {'BMaxPool2d ' * is_pooled}Dequantize"
    assert (model.actual != model.expected).mean() < 0.003


@pytest.mark.parametrize("has_batch_norm", [False, True])
def test_channels_that_are_all_but_dead_keep_their_signs_and_spoil_no_others(
    net, quantized, has_batch_norm
):
    scale, shift = np.float32([1e3, 1e3, 0, 0, 1e-9, 1e-9]), np.float32([0, 1, 1, -1, 1, -1])
    x, values = net.input(6, 6, 64), weights(net, 6, 1, 1, 64)
    if has_batch_norm:
        y = net.op("ADD", net.op("MUL", net.conv(x, values), scale), shift)
    else:
        y = net.conv(x, values * scale[:, None, None, None], shift)
    model = quantized(net.sign(y))
    changed = (model.actual != model.expected).mean(axis=(0, 1, 2))
    assert changed[:2].max() < 0.007 and not changed[2:].any()


def test_a_residual_chain_stays_int8_and_keeps_the_sign_of_each_sum(net, quantized):
    x = layer(net, net.input(8, 8, 32), 32)
    model = quantized(layer(net, binary_block(net, binary_block(net, x)), 4))
    block = "Quantize Bconv2d:8 ADD:8"
    assert model.ops == f"QUANTIZE:8 CONV_2D:8 {block} {block} CONV_2D:8 DEQUANTIZE"
    first = next(op for op in model.graph.ops if op.kind == "ADD")
    exact = sum(model.values(x) - x.offset for x in first.operands)
    is_small = np.abs(exact) < first.output.scales[0] / 2
    assert (is_small & (exact < 0)).sum() > 100
    assert ((model.values(first.output) < 0) != (exact < 0))[is_small].mean() < 0.02


def test_the_shortcut_may_be_either_operand(net, quantized):
    x = layer(net, net.input(8, 8, 32), 32)
    total = binary_block(net, x)
    total.producer.inputs.reverse()
    model = quantized(layer(net, binary_block(net, total), 4))
    assert model.ops.count("Quantize Bconv2d:8 ADD:8") == 2
    model.check()


def random_graph(net):
    """Each op reads recent tensors, so that they are shared between all kinds of reader."""

    def pick(*choices):
        return choices[net.random.integers(len(choices))]

    def activation():
        return pick(None, None, None, "relu", "relu6", "relu1")

    def binary(x):
        signs = net.signs(16, 3, 3, 16) / 16
        if pick(True, True, False):
            return net.conv(net.pad(net.sign(x), [(1, 1)] * 2, 1), signs, activation=activation())
        return net.conv(net.sign(x), signs, padding="same")

    def joined(x, y):
        return layer(net, net.op("CONCATENATION", x, y, shape=(1, 4, 4, 32), axis=3), 16)

    def pooled(x):
        window = {"filter_height": 2, "filter_width": 2, "stride_height": 1, "stride_width": 1}
        kind = pick("MAX_POOL_2D", "AVERAGE_POOL_2D")
        return net.op(kind, x, padding=0, activation=activation(), **window)

    makers = [
        *[lambda x, y: layer(net, x, 16, bias=net.eighths(16), activation=activation())] * 4,
        *[lambda x, y: net.op(pick("ADD", "ADD", "SUB"), x, y, activation=activation())] * 4,
        *[lambda x, y: binary(x)] * 3,
        *[lambda x, y: net.op("ADD", binary(x), x)] * 2,
        lambda x, y: net.op("MUL", x, net.op("LOGISTIC", y)),
        lambda x, y: net.op(pick("RELU", "RELU6", "TANH", "HARD_SWISH", "ABS"), x),
        lambda x, y: net.op("LEAKY_RELU", x, alpha=0.25),
        lambda x, y: net.batch_norm(x, activation=activation()),
        lambda x, y: net.conv(net.pad(x, [(1, 1)] * 2), weights(net, 16, 3, 3, 16)),
        lambda x, y: net.fake_quant(x, 1 / 16),
        lambda x, y: net.sign(x),
        lambda x, y: pooled(x),
        joined,
    ]
    tensors = [net.input(4, 4, 16)]
    for _ in range(12):
        tensors.append(pick(*makers)(pick(*tensors[-2:]), pick(*tensors[-4:])))
    return layer(net, tensors[-1], 4), pick(*tensors[1:])


@pytest.mark.parametrize("seed", range(int(os.environ.get("LCE_TEST_SEEDS", 12))))
def test_each_op_of_a_random_graph_matches_its_float_form(net, quantized, seed):
    net.random = np.random.default_rng(seed)
    model = quantized(*random_graph(net), int8_outputs=(int8_outputs := seed % 3 == 0))
    if int8_outputs:
        converter = importlib.import_module("larq_compute_engine.converter")
        converter.set_boundary_types(model.graph, "float32", "int8")
    signs = model.check()
    assert "CONV_2D:8" in model.ops
    assert signs.changed <= 0.02 * signs.total


@pytest.mark.parametrize("reader", ["layer", "float", "sum", "difference"])
def test_rounding_down_biases_no_other_reader(net, quantized, reader):
    x = layer(net, net.input(8, 8, 8), 8)
    mean = np.full((2, 1, 1, 8), 1 / 8)
    if reader in ("sum", "difference"):
        y = net.conv(net.op("ADD" if reader == "sum" else "SUB", x, layer(net, x, 8)), mean)
    else:
        y = net.conv(x, mean) if reader == "layer" else net.op("NEG", x)
    model = quantized(y, net.sign(x))
    step = model.only("LceQuantize").input().scales[0]
    assert abs((model.actual[0] - model.expected[0]).mean()) < step / 10


def test_a_sum_that_cannot_round_down_stays_float(net, quantized):
    x = net.input(6, 6, 8)
    total = net.op("ADD", *(layer(net, x, 8, activation="relu1") for _ in range(2)))
    model = quantized(layer(net, total, 2), net.sign(total))
    assert model.only("LceQuantize").input().type == "float32"


def test_binary_layers_with_no_int8_between_them_stay_exact(net, quantized):
    x = binary_block(net, binary_block(net, net.input(6, 6, 32)))
    model = quantized(net.conv(net.sign(x), 4, padding="same"))
    assert ":8" not in model.ops
    np.testing.assert_array_equal(model.actual, model.expected)


def test_binarized_inputs_of_an_int8_layer_still_cancel(net, quantized):
    model = quantized(net.dense(net.sign(net.input(3)), weights(net, 2, 3)))
    values = np.unique(model.values(model.only("FULLY_CONNECTED").input()))
    np.testing.assert_allclose(values, [-1, 1], rtol=1e-6)


def test_fake_quantization_keeps_its_ranges(net, quantized):
    x = net.fake_quant(layer(net, net.fake_quant(net.input(4, 4, 8), 1 / 32), 8), 1 / 16)
    model = quantized(layer(net, x, 3))
    assert model.ops == "QUANTIZE:8 CONV_2D:8 CONV_2D:8 DEQUANTIZE"
    assert [op.output.scales[0] for op in model.graph.ops[:2]] == [1 / 32, 1 / 16]


def test_inputs_and_outputs_can_then_be_int8(lce, net, quantized):
    x = net.input(4, 4, 8)
    y = net.op("ABS", layer(net, net.op("MUL", net.op("ABS", x), x), 3))
    model = quantized(y, int8_inputs=True, int8_outputs=True)
    util = importlib.import_module("larq_compute_engine.mlir.python.util")
    changed = lce.Interpreter(
        util.modify_integer_quantized_model_io_type(model.file, np.int8, np.int8)
    )
    assert changed.input_types == changed.output_types == [np.int8]
    assert model.error < 0.1
