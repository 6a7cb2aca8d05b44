"""The views behind the screens."""
