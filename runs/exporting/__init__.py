"""A run or a family as one document that stands alone."""
