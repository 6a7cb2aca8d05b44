"""What runs in the confined process. It does without smolagents, which is slow to import."""
