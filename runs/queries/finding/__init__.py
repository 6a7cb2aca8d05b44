"""Search, blame and notes."""
