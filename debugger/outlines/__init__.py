"""Runs as short Markdown, for a terminal, a coding agent and the clipboard."""
