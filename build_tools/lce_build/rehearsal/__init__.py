"""Runs the release workflow on this machine, with stand-ins for all that lies outside it."""
