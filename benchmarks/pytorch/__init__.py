"""Converts binary networks from PyTorch, and times them."""
