"""Programs that record themselves. Each is a function, which `__main__` runs."""
