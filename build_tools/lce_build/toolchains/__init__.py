"""Pins the build tools by version and SHA-256, and installs them into the per-user cache."""
