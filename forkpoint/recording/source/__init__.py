"""The project's source as a process loaded it."""
