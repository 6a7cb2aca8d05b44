"""Follows the variables of the user's own program, which its calls share."""
