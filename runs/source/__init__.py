"""A run's source beside today's files. Both are only read as text."""
