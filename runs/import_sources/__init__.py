"""The side of an import that sees the source. An agent process gets only its rows."""
