"""Reads an ONNX model as a source. ONNX Runtime computes its constants, and is its reference."""

from importlib.util import find_spec

if not all(map(find_spec, ("onnx", "onnxruntime"))):
    raise ImportError("converting this model needs ONNX; run `pip install 'lce-engine[onnx]'`")
