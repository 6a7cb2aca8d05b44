"""Finds the step that decided a bad ending, with an experiment whose forks are chosen as their results come in."""
