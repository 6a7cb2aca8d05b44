"""The library that runs beside an agent: it records runs, and forks and replays them.

It knows nothing of Django and keeps to Python 3.10, since it loads in the user's interpreter. Importing this module
loads no other package. docs/architecture.md describes its layers.
"""
