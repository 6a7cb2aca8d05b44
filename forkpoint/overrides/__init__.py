"""Changes to what a fork asks of its models: the text, the tools, the options and the model."""
