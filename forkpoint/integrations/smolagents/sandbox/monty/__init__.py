"""Runs generated code in Monty."""
