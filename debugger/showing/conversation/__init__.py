"""A state's messages, or a smolagents memory, as a conversation. `transcript.at` gives the one at a checkpoint."""
