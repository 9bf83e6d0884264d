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
    modes = {each: each.training for each in module.modules()}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)  # They are about PyTorch's own code.
            program = torch.onnx.export(module.eval(), inputs, dynamo=True, verbose=False)
    except Exception as error:
        raise RuntimeError(f"PyTorch cannot export the module: {error}") from error
    finally:
        for each, mode in modes.items():
            each.training = mode
    return program.model_proto, [x.detach().cpu().numpy() for x in inputs]
