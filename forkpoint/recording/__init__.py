"""Turns a run's steps, calls and output into records as they happen. It needs only a `Writer`."""
