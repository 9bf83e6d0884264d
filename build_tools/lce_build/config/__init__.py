"""Reads release.yaml and its companions once, into a frozen plan."""
