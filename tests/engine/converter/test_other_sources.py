"""ONNX and TFLite files as sources. `exported/` has PyTorch's, made by with_torch/modules.py."""

import importlib
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from tests.engine.runtime.oracles import run_litert
from tests.engine.runtime.tflite_files import MODELS

from .test_command import command, without_tensorflow

__all__ = ["command", "without_tensorflow"]

pytestmark = pytest.mark.usefixtures("without_tensorflow")

EXPORTED = Path(__file__).with_name("exported")
RANDOM = np.random.default_rng(0)
SIGNS = RANDOM.choice(np.float32([-1, 1]), (4, 8, 3, 3))


@pytest.fixture
def convert(command, tmp_path):
    """Returns the file that `lce convert` wrote, and all that it said."""

    def run(model, *options):
        code, printed, warned = command("convert", model, "-o", tmp_path / "out.tflite", *options)
        assert code == 0, warned
        return (tmp_path / "out.tflite").read_bytes(), printed + warned

    return run


@pytest.fixture
def written(tmp_path):
    """Saves a graph in ONNX's text form, from `x` to `y`, with its constants as keywords."""

    def save(body, shape="1,8,5,5", **constants):
        head = '<ir_version: 9, opset_import: ["": 17, "qonnx.custom_op.general": 1]>'
        model = parser.parse_model(f"{head} g (float[{shape}] x) => (float[] y) {{ {body} }}")
        for name, value in constants.items():
            model.graph.initializer.append(numpy_helper.from_array(np.float32(value), name))
        onnx.save(model, tmp_path / "Zoë's model.ONNX")
        return tmp_path / "Zoë's model.ONNX"

    return save


@pytest.fixture
def layers_of(graphs):
    planes = importlib.import_module("larq_compute_engine._graph.bit_planes")
    return lambda contents: planes.low_bit_layers(graphs.read(contents))


def convolved(x, weights=SIGNS):
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, weights)


def with_zeros():
    return RANDOM.integers(-2, 3, (1, 8, 5, 5)).astype(np.float32)


@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_both_of_pytorchs_exporters(lce, graphs, convert, layers_of, exporter):
    contents, _ = convert(EXPORTED / f"{exporter}.onnx", "--strict", "--target=lce")
    with np.load(EXPORTED / "expected.npz") as saved:
        actual = lce.Interpreter(contents).predict(saved["input"])
        np.testing.assert_allclose(actual, saved["output"], 1e-5, 1e-5, strict=True)
    assert len(layers_of(contents)) == 3
    graph = graphs.read(contents)
    assert [op.input() for op in graph.ops if op.kind == "TRANSPOSE"] == graph.inputs


def test_a_zero_stays_zero_unless_it_is_to_be_positive(lce, convert, written, layers_of):
    model, x = written("s = Sign(x) y = Conv(s, w)", w=SIGNS), with_zeros()
    exact, said = convert(model, "--strict")
    assert "--zero-is-positive" in said and layers_of(exact)[0].input_bits == 2
    np.testing.assert_array_equal(lce.Interpreter(exact).predict(x), convolved(np.sign(x)))

    fast, said = convert(model, "--strict", "--zero-is-positive")
    assert "--zero-is-positive" not in said and layers_of(fast)[0].input_bits == 1
    expected = convolved(np.where(x >= 0, 1, -1))
    np.testing.assert_array_equal(lce.Interpreter(fast).predict(x), expected)


def test_a_sign_that_cannot_be_zero_needs_one_plane(convert, written, layers_of):
    body = "b = GreaterOrEqual(x, zero) s = Where(b, one, minus) c = Conv(s, w) d = Add(c, half) "
    constants = {"zero": 0, "one": 1, "minus": -1, "half": 0.5, "w": SIGNS, "v": SIGNS[:, :4]}
    contents, said = convert(written(f"{body} t = Sign(d) y = Conv(t, v)", **constants))
    assert [layer.input_bits for layer in layers_of(contents)] == [1, 1]
    assert "--zero-is-positive" not in said


def test_qonnx_quantizers(lce, convert, written, layers_of):
    weights, x = RANDOM.normal(size=SIGNS.shape), with_zeros() / 2
    bipolar = "v = qonnx.custom_op.general.BipolarQuant(w, half) y = Conv(s, v)"
    for quantizer, bits, values in [
        ("BipolarQuant(x, half)", 1, np.where(x >= 0, 0.5, -0.5)),
        ("Quant<signed=1, narrow=0>(x, half, zero, two)", 2, np.clip(x, -1, 0.5)),
        ("Quant<signed=0, narrow=1>(x, half, zero, two)", 2, np.clip(x, 0, 1)),
    ]:
        body = f"s = qonnx.custom_op.general.{quantizer} {bipolar}"
        contents, _ = convert(written(body, w=weights, half=0.5, zero=0, two=2), "--strict")
        assert [layer.input_bits for layer in layers_of(contents)] == [bits]
        expected = convolved(values, np.sign(weights) / 2)
        np.testing.assert_array_equal(lce.Interpreter(contents).predict(x), expected)


CASES = {
    "masks": "a = GreaterOrEqual(x, zero) b = Where(a, one, x) c = Less(x, zero) "
    "s = Where(c, minus, b)",
    "zeros_replaced": "a = Sign(x) b = Equal(a, zero) s = Where(b, one, a)",
    "zeros_added": "a = Sign(x) b = Equal(x, zero) c = Cast<to=1>(b) s = Add(a, c)",
    "difference": "a = Greater(x, zero) b = LessOrEqual(x, zero) c = Cast<to=1>(a) "
    "d = Cast<to=1>(b) s = Sub(c, d)",
}
NUMBERS = {"zero": 0, "one": 1, "minus": -1}


@pytest.mark.parametrize("name", CASES)
def test_a_sign_that_is_written_case_by_case(lce, convert, written, layers_of, name):
    body, x = f"{CASES[name]} y = Conv(s, w)", with_zeros()
    contents, _ = convert(written(body, w=SIGNS, **NUMBERS), "--strict")
    assert [layer.input_bits for layer in layers_of(contents)] == [1]
    expected = convolved(np.where(x > 0 if name == "difference" else x >= 0, 1, -1))
    np.testing.assert_array_equal(lce.Interpreter(contents).predict(x), expected)

    # Sums of tenths that should be zero are ties, which the check must forgive.
    again = re.sub(r"\b[abcdsx]\b", r"\g<0>2", CASES[name])
    body = f"{CASES[name]} x2 = Conv(s, v) {again} y = Conv(s2, w)"
    convert(written(body, "1,8,12,12", v=SIGNS / 10, w=SIGNS[:, :4], **NUMBERS), "--strict")


def test_cases_that_keep_a_magnitude_are_no_binarizer(convert, written, layers_of):
    for test in ("Greater(x, one)", "Greater(x, zero)"):
        body = f"a = Less(x, zero) b = Where(a, minus, x) c = {test} s = Where(c, x, b) "
        contents, _ = convert(written(f"{body} y = Conv(s, w)", w=SIGNS, **NUMBERS))
        assert not layers_of(contents)


def test_signed_levels_with_zero_padding(lce, convert, written, layers_of):
    quantizer = "s = qonnx.custom_op.general.Quant<signed=1, narrow=0>(x, one, zero, two)"
    model = written(f"{quantizer} y = Conv<pads=[1,1,1,1]>(s, w)", w=SIGNS, two=2, **NUMBERS)
    (contents, _), x = convert(model, "--strict"), with_zeros()
    assert [layer.input_bits for layer in layers_of(contents)] == [2]
    expected = convolved(np.pad(x.clip(-2, 1), [(0, 0), (0, 0), (1, 1), (1, 1)]))
    np.testing.assert_array_equal(lce.Interpreter(contents).predict(x), expected)


@pytest.mark.parametrize("pads", ["1,1,1,1", "2,2,2,2"])
def test_a_padded_max_pool_keeps_signs(convert, written, layers_of, pads):
    pool = f"p = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[{pads}]>(s)"
    body = f"b = Less(x, zero) s = Where(b, minus, one) {pool} y = Conv(p, w)"
    contents, _ = convert(written(body, "1,8,8,8", w=SIGNS, **NUMBERS), "--strict")
    assert [layer.input_bits for layer in layers_of(contents)] == [1]


def test_int8_around_a_padded_max_pool(convert, written, tmp_path):
    np.save(tmp_path / "samples.npy", RANDOM.normal(size=(20, 8, 10, 10)).astype(np.float32))
    pool = "p = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(c)"
    weights = {"v": RANDOM.normal(size=(8, 8, 3, 3)), "w": RANDOM.normal(size=(4, 8, 3, 3))}
    model = written(f"c = Conv(x, v) {pool} y = Conv(p, w)", "1,8,10,10", **weights)
    assert "LiteRT" not in convert(model, "--calibrate", tmp_path / "samples.npy")[1]


POOL = "AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]"


@pytest.mark.parametrize(
    "node",
    [
        f"{POOL}>(x)",
        f"{POOL}, ceil_mode=1>(x)",
        f"{POOL}, ceil_mode=1, count_include_pad=1>(x)",
        'AveragePool<kernel_shape=[2,3], auto_pad="SAME_LOWER">(x)',
        'Conv<auto_pad="SAME_UPPER", dilations=[2,3]>(x, w)',
        "InstanceNormalization(x, v, v)",
        "ReduceL1<axes=[1]>(x)",
        "ReduceL2<axes=[2,3], keepdims=0>(x)",
    ],
)
def test_ops_that_match_onnx_runtime(convert, written, node):
    model = written(f"y = {node}", "2,8,6,8", w=SIGNS[..., :2], v=np.arange(8))
    assert "It matches the source" in convert(model)[1]


def test_int8_takes_samples_in_the_sources_layout(graphs, convert, tmp_path):
    np.save(tmp_path / "samples.npy", RANDOM.normal(size=(20, 3, 8, 8)).astype(np.float32))
    contents, said = convert(EXPORTED / "dynamo.onnx", "--calibrate", tmp_path / "samples.npy")
    assert "Each int8 op matches its float form" in said
    assert {op.output.type for op in graphs.read(contents).ops if op.kind == "CONV_2D"} == {"int8"}


def test_the_check_catches_a_wrong_translation(command, written, monkeypatch, tmp_path):
    module = importlib.import_module("larq_compute_engine.converter.from_onnx.translating")
    real = module.TRANSLATIONS["Tanh"]

    def wrong(call):
        result = real(call)
        result.producer.kind = "LOGISTIC"
        return result

    monkeypatch.setitem(module.TRANSLATIONS, "Tanh", wrong)
    code, _, error = command("convert", written("y = Tanh(x)"))
    assert code == 1 and "does not match" in error and not [*tmp_path.glob("*.tflite")]


@pytest.mark.parametrize(
    "body, shape, message",
    [
        ("[block] y = Softplus(x)", "1,4", "Softplus, in block, cannot be converted"),
        ("y = RandomNormalLike(x)", "1,4", "it gives random numbers"),
        ("y = qonnx.custom_op.general.Trunc(x)", "1,4", "it is a custom op"),
        ("y = Relu(x)", "N,4,H", "has an open axis"),
    ],
)
def test_what_cannot_be_converted_is_named(command, written, body, shape, message):
    code, _, error = command("convert", written(body, shape))
    assert code == 1 and message in error


def test_files_that_are_no_source(command, tmp_path):
    whole = (EXPORTED / "dynamo.onnx").read_bytes()
    for name, contents, message in [
        ("cut.onnx", whole[:1000], "is truncated"),
        ("empty.onnx", b"", "holds no ONNX graph"),
        ("weights.pt", b"", "convert_torch_module"),
        ("binary.tflite", (MODELS / "residual.tflite").read_bytes(), "converted already"),
    ]:
        (tmp_path / name).write_bytes(contents)
        code, _, error = command("convert", tmp_path / name)
        assert code == 1 and message in error


def test_weights_in_a_file_beside_the_model(command, convert, tmp_path):
    (tmp_path / "a").mkdir()
    model = onnx.load(EXPORTED / "dynamo.onnx")
    onnx.save(model, tmp_path / "a/model.onnx", save_as_external_data=True, location="weights")
    convert(tmp_path / "a/model.onnx")
    code, _, error = command("convert", shutil.copy(tmp_path / "a/model.onnx", tmp_path))
    assert code == 1 and "Keep the file of weights beside" in error


def test_a_plain_tflite_file(lce, graphs, net, command, layers_of, tmp_path):
    """It has the transposes and the straight-through sum that litert-torch leaves."""
    transpose = importlib.import_module("larq_compute_engine.converter.passes.transposes").transpose
    x = net.input(8, 5, 5)
    for _ in range(2):
        clipped = net.op("RELU_N1_TO_1", x)
        signs = net.op("ADD", net.op("SUB", net.op("SIGN", x), clipped), clipped)
        x = transpose(net.conv(transpose(signs, (0, 2, 3, 1)), 8), (0, 3, 1, 2))
    source = graphs.write(net.graph(x))
    (tmp_path / "model.tflite").write_bytes(source)

    assert command("convert", tmp_path / "model.tflite", "--strict")[0] == 0
    assert (tmp_path / "model.tflite").read_bytes() == source
    contents, given = (tmp_path / "model.lce.tflite").read_bytes(), net.eighths(1, 8, 5, 5)
    assert len(layers_of(contents)) == 2
    actual = lce.Interpreter(contents).predict(given)
    np.testing.assert_array_equal(actual, run_litert(source, [given])[0], strict=True)
