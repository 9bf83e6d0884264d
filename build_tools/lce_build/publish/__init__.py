"""Turns a verified dist/ into a release that is complete or absent."""
