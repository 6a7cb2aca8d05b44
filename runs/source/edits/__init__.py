"""Turns a fork's overrides into changes to the project's source, for a person to apply."""
