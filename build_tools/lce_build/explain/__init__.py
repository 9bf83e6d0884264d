"""Finds the root cause of a failed build in its log, and says what to do about it."""
