"""Deleting old runs, and removing the values that nothing names."""
