"""Holds the interpreter at the import path that upstream gives it."""
