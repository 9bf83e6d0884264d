"""Packs the artifacts that are not wheels: library archives and container images."""
