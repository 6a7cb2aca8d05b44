"""JSON Patch, applied to real objects."""
