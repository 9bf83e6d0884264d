"""Holds the converter at the import path that upstream gives it."""
