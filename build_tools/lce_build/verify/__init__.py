"""Decides whether a wheel or a program may be released: inspects it, then runs it."""
