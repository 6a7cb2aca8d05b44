"""Edited and unedited forks of one checkpoint, and whether they end differently."""
