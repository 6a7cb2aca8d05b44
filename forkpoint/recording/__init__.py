"""Writing a run to PostgreSQL as it happens."""
