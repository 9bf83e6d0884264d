"""Statistics from a C++ library."""

from spread._core import built_for, variance

__all__ = ["built_for", "variance"]
