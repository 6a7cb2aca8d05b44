"""From stored rows and values to what a template needs."""
