"""Loads what programs have recorded: from batches to runs."""
