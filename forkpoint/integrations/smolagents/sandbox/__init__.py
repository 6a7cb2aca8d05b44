"""Runs generated code in a sandbox: in Monty, or in CPython that the operating system confines."""
