"""Runs generated code in CPython that the operating system confines."""
