"""Builds the engine on a remote execution service, on loopback."""
