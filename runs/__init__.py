"""The Django app: what is stored, and everything a user can do to it."""
