"""Trains a small binary network on scikit-learn's digits in PyTorch, converts it, and runs it.

pip install '.[onnx]' torch scikit-learn
python train_in_pytorch.py
"""

from pathlib import Path

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn
from torch.nn import functional

import larq_compute_engine as lce


def binarize(x):
    """+1 or -1, with the gradient of a clipped line."""
    line = x.clamp(-1, 1)
    return line + (torch.where(x >= 0, 1.0, -1.0) - line).detach()


class BinaryConv(nn.Conv2d):
    def forward(self, x):
        return functional.conv2d(binarize(x), binarize(self.weight), padding=self.padding)


class BinaryLinear(nn.Linear):
    def forward(self, x):
        return functional.linear(binarize(x), binarize(self.weight))


digits = load_digits()
images = torch.tensor(digits.images[:, None] / 8 - 1, dtype=torch.float32)
train_images, test_images, train_labels, test_labels = train_test_split(
    images, torch.tensor(digits.target), random_state=0
)

torch.manual_seed(0)
model = nn.Sequential(
    *(nn.Conv2d(1, 32, 3, bias=False), nn.BatchNorm2d(32)),
    *(BinaryConv(32, 64, 3, padding=1, bias=False), nn.MaxPool2d(2), nn.BatchNorm2d(64)),
    *(nn.Flatten(), BinaryLinear(576, 128, bias=False), nn.BatchNorm1d(128)),
    *(BinaryLinear(128, 10, bias=False), nn.BatchNorm1d(10)),
)
optimizer = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(10):
    for batch in torch.randperm(len(train_images)).chunk(20):
        optimizer.zero_grad()
        functional.cross_entropy(model(train_images[batch]), train_labels[batch]).backward()
        optimizer.step()

path = Path("digits.tflite")
path.write_bytes(lce.convert_torch_module(model, test_images[:1], strict=True))
print(f"{path}: {path.stat().st_size:,} bytes")

from_torch = model.eval()(test_images).argmax(1)
from_engine = torch.tensor(lce.Interpreter(path).predict(test_images.numpy())).argmax(1)
print(f"Accuracy in PyTorch:    {(from_torch == test_labels).float().mean():.2%}")
print(f"Accuracy in the engine: {(from_engine == test_labels).float().mean():.2%}")
print(f"They agree on {(from_torch == from_engine).sum()} of {len(test_labels)} digits.")
