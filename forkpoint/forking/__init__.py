"""Checking an edit, and seeding a new run from a checkpoint."""
