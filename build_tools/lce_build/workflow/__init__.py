"""The small commands that keep all logic out of the workflow files."""
