"""Content-addressed values: exact for the agent, readable as JSON for everyone else."""
