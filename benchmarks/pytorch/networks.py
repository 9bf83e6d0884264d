"""Bi-Real Net 18 (Liu et al., 2018) and ReActNet-A (Liu et al., 2020), from their papers."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_REACTNET_WIDTHS = (32, 64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024)


def binarize(x: Tensor) -> Tensor:
    """The sign, with the gradient of Bi-Real Net's piecewise parabola."""
    near = x.clamp(-1, 1)
    curve = 2 * near - near * near.abs()
    return torch.sign(x).detach() - curve.detach() + curve


class BinaryConv(nn.Conv2d):
    """A convolution of signs, whose filters are each scaled by their mean magnitude."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1) -> None:
        super().__init__(inputs, outputs, size, stride, size // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        clipped = self.weight.clamp(-1, 1)
        scaled = self.weight.abs().mean((1, 2, 3), keepdim=True) * torch.sign(self.weight)
        weights = scaled.detach() - clipped.detach() + clipped
        return functional.conv2d(binarize(x), weights, None, self.stride, self.padding)


class Shift(nn.Module):
    """A learned number for each channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(1, channels, 1, 1) / 8)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.bias


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + self.shortcut(x)


class SideBySide(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([each(x) for each in self], 1)


def _head(channels: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)]


def bi_real_net_18() -> nn.Module:
    layers = [nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.MaxPool2d(3, 2, 1)]
    widths = [64, *(width for width in (64, 128, 256, 512) for _ in range(4))]
    for inputs, outputs in pairwise(widths):
        stride, shortcut = outputs // inputs, nn.Sequential()
        if stride > 1:
            pointwise = nn.Conv2d(inputs, outputs, 1, bias=False)
            shortcut = nn.Sequential(nn.AvgPool2d(2), pointwise, nn.BatchNorm2d(outputs))
        body = nn.Sequential(BinaryConv(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs))
        layers.append(Residual(body, shortcut))
    return nn.Sequential(*layers, *_head(512))


def react_net_a() -> nn.Module:
    def unit(channels: int, size: int, stride: int = 1) -> nn.Module:
        body = nn.Sequential(
            Shift(channels), BinaryConv(channels, channels, size, stride), nn.BatchNorm2d(channels)
        )
        return Residual(body, nn.AvgPool2d(2) if stride > 1 else nn.Identity())

    def shifted_prelu(channels: int) -> list[nn.Module]:
        return [Shift(channels), nn.PReLU(channels), Shift(channels)]

    layers = [nn.Conv2d(3, 32, 3, 2, 1, bias=False), nn.BatchNorm2d(32)]
    for inputs, outputs in pairwise(_REACTNET_WIDTHS):
        layers += [unit(inputs, 3, 2 if outputs > inputs > 32 else 1), *shifted_prelu(inputs)]
        # Twice the channels come from two pointwise units on the same input.
        halves = [unit(inputs, 1) for _ in range(outputs // inputs)]
        layers += [SideBySide(halves) if halves[1:] else halves[0], *shifted_prelu(outputs)]
    return nn.Sequential(*layers, *_head(1024))


def with_statistics(module: nn.Module, batch: Tensor) -> nn.Module:
    """Gives the batch norms the statistics of a batch, and shifts, as training would."""
    for each in module.modules():
        if isinstance(each, nn.BatchNorm1d | nn.BatchNorm2d):
            each.momentum = 1.0
            nn.init.normal_(each.bias, std=0.25)
    with torch.no_grad():
        module.train()(batch)
    return module.eval()
