"""A .tflite model as plain Python objects, for the converter, the interpreter and `lce`."""

from larq_compute_engine._graph.model import Array, Graph, Op, Origin, Shape, Tensor
from larq_compute_engine._graph.reader import read
from larq_compute_engine._graph.writer import write

__all__ = ["Array", "Graph", "Op", "Origin", "Shape", "Tensor", "read", "write"]
