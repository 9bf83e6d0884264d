"""Benchmarks of the memory governor. docs/memory.md gives the commands and the figures."""
