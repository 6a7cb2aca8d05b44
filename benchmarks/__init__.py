"""Measures Forkpoint, beside `langgraph dev` where that can do the same."""
