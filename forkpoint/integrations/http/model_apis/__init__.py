"""Reads and writes the protocols of model APIs. Start at `detection.recognise`."""
