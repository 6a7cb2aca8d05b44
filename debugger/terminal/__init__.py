"""The loop from a terminal and over MCP: one set of actions, on top of the API."""
