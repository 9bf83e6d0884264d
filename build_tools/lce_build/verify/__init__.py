"""Decides whether a wheel may be released: inspects it, then installs and runs it."""
