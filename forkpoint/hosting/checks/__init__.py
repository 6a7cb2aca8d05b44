"""Checks that need the agent's environment: a function of the project, or a question for a model."""
