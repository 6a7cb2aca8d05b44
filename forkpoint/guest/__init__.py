"""Records agents inside the user's own program. It never raises into that program, blocks it or changes its results."""
