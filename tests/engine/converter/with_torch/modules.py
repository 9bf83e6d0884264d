"""Small modules in the ways that PyTorch code spells things. Run it to export the fixtures."""

from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional

FIXTURES = Path(__file__).parents[1] / "exported"


def detached(x):
    return torch.sign(x).detach() - x.clamp(-1, 1).detach() + x.clamp(-1, 1)


def masked(x):
    below, negative, within = ((x < limit).type(torch.float32) for limit in (-1, 0, 1))
    curve = -below + (x * x + 2 * x) * (1 - below)
    curve = curve * negative + (2 * x - x * x) * (1 - negative)
    curve = curve * within + (1 - within)
    return torch.sign(x).detach() - curve.detach() + curve


class Custom(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.sign()


def four_bits(x):
    scaled = x * 4
    return (scaled + (scaled.round() - scaled).detach()).clamp(-7, 7) / 4


# Each with the number of levels that it gives.
QUANTIZERS = {
    "sign": (torch.sign, 3),
    "detached": (detached, 3),
    "masked": (masked, 3),
    "custom": (Custom.apply, 3),
    "added": (lambda x: x + (torch.sign(x) - x).detach(), 3),
    "where": (lambda x: torch.where(x >= 0, 1.0, -1.0), 2),
    "where_integers": (lambda x: torch.where(x > 0, 1, -1).float(), 2),
    "where_like": (lambda x: torch.where(x < 0, -torch.ones_like(x), torch.ones_like(x)), 2),
    "cast": (lambda x: (x >= 0).to(x.dtype) * 2 - 1, 2),
    "cast_integers": (lambda x: (2 * (x > 0).int() - 1).float(), 2),
    "sign_of_sign": (lambda x: torch.sign(torch.sign(x) + 0.5), 2),
    "sign_of_relu": (lambda x: torch.sign(x.relu()), 2),
    "four_bits": (four_bits, 15),
    "four_bits_clamped_first": (lambda x: torch.round(x.clamp(0, 1) * 15) / 15, 16),
    "fake_quant": (lambda x: torch.fake_quantize_per_tensor_affine(x, 0.25, 0, -7, 7), 15),
}


class Function(nn.Module):
    def __init__(self, function, *modules):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(modules)

    def forward(self, x):
        return self.function(x, *self.parts)


def norm(channels, kind=nn.BatchNorm2d):
    layer = kind(channels)
    for values in (layer.weight, layer.bias, layer.running_mean):
        nn.init.normal_(values)
    return layer


def binary(layer, quantizer):
    nn.init.normal_(layer.weight)
    layer.weight.data = layer.weight.sign() * torch.rand(
        len(layer.weight), *[1] * (layer.weight.dim() - 1)
    )
    return nn.Sequential(Function(quantizer), layer)


def network(quantizer):
    """Three layers on bits: with a shortcut, with a stride, and after flattening."""
    body = nn.Sequential(binary(nn.Conv2d(8, 8, 3, padding=1), quantizer), norm(8))
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), norm(8), Function(lambda x, f: x + f(x), body)),
        *(nn.PReLU(8), binary(nn.Conv2d(8, 6, 3, 2, 1), quantizer), nn.MaxPool2d(2), nn.Flatten()),
        *(norm(24, nn.BatchNorm1d), binary(nn.Linear(24, 5), quantizer)),
    ).eval()


def gate(x, first, second):
    return x * torch.sigmoid(second(first(x.mean((2, 3))).relu()))[:, :, None, None]


def between_convolutions(middle, channels=4):
    return nn.Sequential(nn.Conv2d(3, 4, 1), middle, nn.Conv2d(channels, 2, 1)).eval()


# None of these may leave a transpose between two convolutions.
LAYERS = {
    "grouped_dilated": lambda: nn.Conv2d(4, 4, 3, padding=2, dilation=2, groups=2),
    "depthwise": lambda: nn.Conv2d(4, 4, (3, 5), 2, (1, 2), groups=4),
    "same": lambda: nn.Conv2d(4, 4, 2, padding="same"),
    "reflected": lambda: nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"),
    "replicated": lambda: nn.Conv2d(4, 4, 3, padding=1, padding_mode="replicate"),
    "transposed": lambda: nn.ConvTranspose2d(4, 4, 4, 2, 1),
    "transposed_odd": lambda: nn.ConvTranspose2d(4, 4, 3, 2, 1, output_padding=1),
    "transposed_beyond": lambda: nn.ConvTranspose2d(4, 4, 2, 2, output_padding=1),
    "max_pool": lambda: nn.MaxPool2d(3, 2, 1),
    "max_pool_ceil": lambda: nn.MaxPool2d(3, 2, ceil_mode=True),
    "average_pool": lambda: nn.AvgPool2d(3, 2, 1),
    "average_pool_inside": lambda: nn.AvgPool2d(3, 1, 1, count_include_pad=False),
    "adaptive_pool": lambda: nn.AdaptiveAvgPool2d(2),
    "nearest": lambda: nn.Upsample(scale_factor=2),
    "bilinear": lambda: nn.Upsample((13, 11), mode="bilinear"),
    "corners": lambda: nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True),
    "activations": lambda: nn.Sequential(
        *(nn.Hardswish(), nn.ELU(), nn.GELU(), nn.SiLU(), nn.LeakyReLU(0.1), nn.Hardtanh(-0.5, 2)),
        *(nn.Hardsigmoid(), nn.ReLU6(), nn.Tanh(), nn.Dropout(), nn.Softmax(1)),
    ),
    "gate": lambda: Function(gate, nn.Linear(4, 2), nn.Linear(2, 4)),
    "split": lambda: Function(lambda x: torch.cat(x.chunk(2, 1)[::-1], 1)),
    "padded_channels": lambda: Function(
        lambda x: functional.pad(x[:, 1:3, ::2, 1::2], (0, 0, 0, 0, 1, 1))
    ),
    "cropped": lambda: nn.ConstantPad2d((-1, 2, 0, -2), 0.5),
    "centred": lambda: Function(
        lambda x: (x - x.mean(1, keepdim=True)) / x.amax((2, 3), keepdim=True)
    ),
}


def example():
    return torch.randn(1, 3, 8, 8)


if __name__ == "__main__":
    for exporter, is_dynamo in [("dynamo", True), ("torchscript", False)]:
        torch.manual_seed(0)
        module, x, file = network(masked), example(), FIXTURES / f"{exporter}.onnx"
        torch.onnx.export(module, (x,), file, dynamo=is_dynamo, external_data=False)
        model = onnx.load(file)
        for node in model.graph.node:  # The rest holds paths of the exporting machine.
            scopes = [each for each in node.metadata_props if each.key.endswith("name_scopes")]
            del node.metadata_props[:]
            node.metadata_props.extend(scopes)
        onnx.save(model, file)
        np.savez(FIXTURES / "expected.npz", input=x, output=module(x).detach())
