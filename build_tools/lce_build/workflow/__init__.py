"""Writes a project's release.yaml and its GitHub workflow."""
