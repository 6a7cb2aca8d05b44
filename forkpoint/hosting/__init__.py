"""Loads an agent from its target, and is the code of the processes that a worker starts."""
