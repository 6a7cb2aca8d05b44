"""Runs `.forkpoint` files as tests, for `forkpoint replay` and for pytest."""
