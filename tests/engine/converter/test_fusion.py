"""What is folded into a binary convolution, and when it passes packed bits on."""

import subprocess

import pytest


@pytest.fixture
def signs(net):
    return net.sign(net.input(8, 8, 3))  # Few channels, so that sums often land on a threshold.


def output_types(net):
    return [op.output.type for op in net.convolutions()]


def test_arithmetic_with_constants(net, signs):
    y = net.op("SUB", net.eighths(6), net.op("DIV", net.batch_norm(net.conv(signs, 6)), 4))
    assert net.convert(net.op("SUB", y, 1, activation="relu")) == "Quantize Bconv2d RELU"


def test_constants_that_vary_by_position_stay(net, signs):
    assert net.convert(net.op("ADD", net.conv(signs, 6), net.eighths(6, 1))).endswith("ADD")
    assert net.convert(net.op("MUL", net.conv(signs, 1), net.eighths(6))).endswith("MUL")


def test_a_result_that_is_needed_as_it_is_stays(net, signs):
    y = net.conv(signs, 6)
    assert net.convert(y, net.op("MUL", y, 2), net.sign(y)).count("Bconv2d") == 1
    assert output_types(net) == ["float32"]


@pytest.mark.parametrize(
    ("activation", "scale", "bias", "padding", "rest"),
    [
        ("relu", 0.5, 0, "valid", ""),
        ("relu6", 1, 0, "valid", ""),
        ("relu1", 1, 0, "valid", ""),
        ("relu6", 0.5, 0, "valid", " RELU6 MUL ADD"),
        ("relu", 1, 0.5, "valid", " RELU MUL ADD"),
        ("relu", 1, 0, "same", " RELU MUL ADD"),  # Upstream would refuse it.
    ],
)
def test_activation_then_batch_norm(net, signs, activation, scale, bias, padding, rest):
    y = net.conv(signs, net.signs(6, 3, 3, 3) * scale, bias, padding, activation=activation)
    assert net.convert(net.batch_norm(y)) == f"Quantize Bconv2d{rest}"


BETWEEN = {
    "nothing": lambda net, y: y,
    "batch norm": lambda net, y: net.batch_norm(y),
    "relu": lambda net, y: net.batch_norm(net.op("RELU", y)),
    "two norms": lambda net, y: net.batch_norm(net.batch_norm(y, activation="relu6")),
    "leaky": lambda net, y: net.batch_norm(net.op("LEAKY_RELU", y, alpha=0.25)),
    "prelu": lambda net, y: net.batch_norm(net.op("PRELU", y, abs(net.eighths(37)))),
    "fake quantization": lambda net, y: net.fake_quant(net.batch_norm(y), 1),
}


@pytest.mark.parametrize("between", BETWEEN)
@pytest.mark.parametrize(("padding", "middle"), [("valid", ""), ("same", " Quantize")])
def test_thresholds(net, signs, between, padding, middle):
    y = net.sign(BETWEEN[between](net, net.conv(signs, 37, padding=padding)))
    assert net.convert(y, net.conv(y, 4)) == f"Quantize Bconv2d{middle} Dequantize Bconv2d"


def test_the_engine_fuses_what_upstream_cannot_store(net, signs, engine_build, tmp_path):
    first = net.conv(signs, 37, padding="same", activation="relu")
    net.convert(net.conv(net.sign(net.batch_norm(first)), 4, padding="same"))
    (model := tmp_path / "model.tflite").write_bytes(net.file)
    flags = ["--enable_op_profiling", "--min_secs=0", "--warmup_min_secs=0", f"--graph={model}"]
    result = subprocess.run([engine_build / "lce_benchmark_model", *flags], capture_output=True)
    assert b"LceBconv2d+LceQuantize" in result.stdout + result.stderr


def test_max_pool(net, signs):
    y = net.conv(signs, 37)
    binary = "Quantize Bconv2d BMaxPool2d Dequantize"
    assert net.convert(net.sign(net.pool(net.batch_norm(y)))) == binary
    assert net.convert(net.sign(net.batch_norm(net.pool(y, activation="relu"), True))) == binary
    # A negative scale would turn the maximum into a minimum.
    assert "MAX_POOL_2D" in net.convert(net.sign(net.batch_norm(net.pool(y))))
    assert "MAX_POOL_2D" in net.convert(net.sign(net.pool(y)), target="xcore")
    assert "MAX_POOL_2D" in net.convert(net.sign(net.pool(net.inputs[0], activation="relu")))


@pytest.mark.parametrize(("channels", "types"), [(32, "int32"), (33, "float32")])
def test_flatten_is_packed_if_its_words_are_whole(net, signs, channels, types):
    flat = net.reshape(net.batch_norm(net.conv(signs, channels)), 36 * channels)
    net.convert(net.dense(net.sign(flat), 5))
    assert output_types(net) == [types, "float32"]


def test_dense_layers_need_nothing_between_them(net):
    hidden = net.batch_norm(net.dense(net.sign(net.input(9)), 50, activation="relu"))
    y = net.batch_norm(net.dense(net.sign(hidden), 5))
    assert net.convert(y) == "Quantize RESHAPE Bconv2d Bconv2d RESHAPE"
