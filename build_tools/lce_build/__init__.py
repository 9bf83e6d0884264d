"""Builds and verifies releases of native Python packages.

The public interface is the `lce-build` command and the nox sessions. Every module here is private.
"""

__version__ = "0.1.0"
