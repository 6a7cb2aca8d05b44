"""Websockets that keep open pages up to date."""
