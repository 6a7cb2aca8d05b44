"""Between stored runs and `.forkpoint` files."""
