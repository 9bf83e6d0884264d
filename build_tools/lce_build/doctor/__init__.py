"""The dry run: tries everything that a build needs, and gives the fix for whatever fails."""
