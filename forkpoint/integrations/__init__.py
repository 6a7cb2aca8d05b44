"""Hooks into other libraries, a folder for each. All patches and private names are in this package."""
