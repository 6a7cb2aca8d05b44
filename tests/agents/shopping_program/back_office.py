"""A module that a step imports."""

DONE = []
