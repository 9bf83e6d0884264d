"""Real modules, through both of PyTorch's exporters. docs/engine.md says how to run these."""

import numpy as np
import pytest
import torch
from torch import nn

import larq_compute_engine as lce
from larq_compute_engine._cli import main
from larq_compute_engine._graph import read
from larq_compute_engine._graph.bit_planes import low_bit_layers

from . import modules

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(params=["dynamo", "torchscript"])
def convert(request, tmp_path):
    """Returns the converted graph, once it has given PyTorch's answers."""
    torch.manual_seed(0)

    def run(module, x, **options):
        if request.param == "dynamo":
            contents = lce.convert_torch_module(module, x, target="lce", strict=True)
        else:
            torch.onnx.export(module, (x,), tmp_path / "a.onnx", dynamo=False)
            assert main(["convert", str(tmp_path / "a.onnx"), "--target=lce", "--strict"]) == 0
            contents = (tmp_path / "a.tflite").read_bytes()
        for given in (x, torch.zeros_like(x)):
            expected = module(given).detach().numpy()
            actual = lce.Interpreter(contents).predict(given.numpy())
            np.testing.assert_allclose(
                actual, expected, 0, 1e-4 * np.abs(expected).max(), strict=True
            )
        return read(contents)

    return run


def inner_transposes(graph):
    ends = {*graph.inputs, *graph.outputs}
    return [op for op in graph.ops if op.kind == "TRANSPOSE" and not ends & {op.input(), op.output}]


@pytest.mark.parametrize("name", modules.QUANTIZERS)
def test_each_spelling_of_a_quantizer_runs_on_bits(convert, name, request):
    if name == "fake_quant" and "torchscript" in request.node.name:
        pytest.skip("this exporter takes only 8 bits")
    quantizer, levels = modules.QUANTIZERS[name]
    graph = convert(modules.network(quantizer), modules.example())
    assert low_bit_layers(graph)[0].input_bits == (levels - 1).bit_length()
    assert len(low_bit_layers(graph)) == 3 and not inner_transposes(graph)


@pytest.mark.parametrize("name", modules.LAYERS)
def test_each_layer_keeps_its_answers_and_needs_no_transpose(convert, name):
    graph = convert(modules.between_convolutions(modules.LAYERS[name]()), modules.example())
    assert not inner_transposes(graph)


def test_sequences_attention_and_shuffled_pixels(convert):
    def attend(x, keys):
        return torch.softmax(x @ keys(x).transpose(1, 2), -1) @ x

    module = nn.Sequential(
        *(
            nn.PixelShuffle(2),
            nn.Flatten(2),
            nn.Conv1d(1, 4, 3, 2, 1),
            nn.MaxPool1d(2),
            nn.LayerNorm(4),
        ),
        *(modules.Function(attend, nn.Linear(4, 4)), modules.Function(lambda x: x[:, -1])),
    )
    convert(module.eval(), torch.randn(1, 4, 2, 2))


def test_assignment_by_mask_and_circular_padding(convert):
    def binarize(x):
        y = x.clone()
        y[x >= 0] = 1
        y[x < 0] = -1
        return y

    conv = nn.Conv2d(8, 4, 3, padding=(1, 2), padding_mode="circular")
    conv.weight.data.sign_()
    module = nn.Sequential(modules.Function(binarize), conv)
    graph = convert(module.eval(), torch.randn(1, 8, 5, 5))
    assert [layer.input_bits for layer in low_bit_layers(graph)] == [1]


def test_the_module_is_left_in_its_mode_and_a_missing_op_is_placed():
    module = nn.Sequential(nn.Conv2d(3, 4, 1), nn.Sequential(nn.Softplus()))
    with pytest.raises(ValueError, match=r"Softplus, in 1\.0 .*cannot be converted"):
        lce.convert_torch_module(module, modules.example())
    assert module.training and module[1][0].training
