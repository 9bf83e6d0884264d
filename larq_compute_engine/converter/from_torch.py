"""Exports a PyTorch module to ONNX."""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from larq_compute_engine._graph import Array


def export(module: Any, example_inputs: Any) -> tuple[Any, list[Array]]:
    """Returns the ONNX model of the module in its evaluation mode, and the inputs as arrays."""
    if not all(map(find_spec, ("torch", "onnxscript"))):
        raise ImportError("this needs PyTorch, and `pip install 'lce-engine[onnx]'`")
    import torch

    if not isinstance(module, torch.nn.Module):
        raise ValueError(f"the model must be a torch.nn.Module, not {type(module).__name__}")
    given = example_inputs if isinstance(example_inputs, Sequence) else [example_inputs]
    inputs = tuple(map(torch.as_tensor, given))

    class Unfused(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        """Spells out what the exporter refuses, or makes a scatter of.

        That is fake quantization of other than 8 bits, and `x[mask] = number`.
        """

        def __torch_function__(
            self, function: Any, _: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if function is torch.fake_quantize_per_tensor_affine and not kwargs:
                return _fake_quantize(*args)
            if function is torch.fake_quantize_per_channel_affine and not kwargs:
                x, scale, zero, axis, *limits = args
                along = [-1 if each == axis % x.dim() else 1 for each in range(x.dim())]
                return _fake_quantize(x, scale.reshape(along), zero.reshape(along), *limits)
            if function is torch.Tensor.__setitem__:
                x, mask, value = args
                is_mask = getattr(mask, "dtype", None) == torch.bool and mask.shape == x.shape
                if is_mask and isinstance(value, int | float):
                    x.masked_fill_(mask, value)
                    return None
            return function(*args, **kwargs or {})

    modes = {each: each.training for each in module.modules()}
    try:
        with warnings.catch_warnings(), Unfused():
            warnings.simplefilter("ignore", FutureWarning)  # They are about PyTorch's own code.
            # Its optimizer breaks a graph that clamps one tensor twice, as many binarizers do.
            program = torch.onnx.export(
                module.eval(), inputs, dynamo=True, optimize=False, verbose=False
            )
    except Exception as error:
        raise RuntimeError(f"PyTorch cannot export the module: {error}") from error
    finally:
        for each, mode in modes.items():
            each.training = mode
    return program.model_proto, [x.detach().cpu().numpy() for x in inputs]


def _fake_quantize(x: Any, scale: Any, zero: Any, low: int, high: int) -> Any:
    return (x * (1 / scale)).clamp(low - zero, high - zero).round() * scale
