"""A module whose probes are called with ctypes."""
