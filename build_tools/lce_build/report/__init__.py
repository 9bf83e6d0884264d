"""Turns the record of a build into one self-contained HTML page."""
