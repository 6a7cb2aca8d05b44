"""State outside a graph's state: the project's module-level variables, closures, and the attributes of its tools."""
