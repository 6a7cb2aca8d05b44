"""Forks that are started and judged together: comparisons of variants, and the other kinds that build on them."""
