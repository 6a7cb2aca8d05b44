"""Imports an agent's slow libraries once, for all of its processes."""
