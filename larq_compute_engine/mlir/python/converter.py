"""Upstream's import path for the two conversions."""

from larq_compute_engine.converter import convert_keras_model, convert_saved_model

__all__ = ["convert_keras_model", "convert_saved_model"]
