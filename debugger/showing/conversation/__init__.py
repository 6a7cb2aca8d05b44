"""A state's messages, or a smolagents memory, as a conversation. `transcript.latest` gives the one at a checkpoint."""
