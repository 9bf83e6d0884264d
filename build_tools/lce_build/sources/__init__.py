"""The snapshot of a project's sources that every builder works from."""
