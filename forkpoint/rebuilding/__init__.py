"""Notes how a recorded program built its agent, and builds that agent again for a fork."""
