"""The process that replays a file, with no database and no worker, and the side that starts it."""
