"""The smolagents driver."""
