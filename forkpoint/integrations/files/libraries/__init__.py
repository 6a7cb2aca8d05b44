"""Libraries whose compiled code opens files itself. Their writes are recorded, and a fork gives them its own paths."""
