"""The private PostgreSQL server that `serve` starts."""
