"""The worker: it keeps agents loaded, and gives each run a process."""
