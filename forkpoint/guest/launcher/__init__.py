"""`forkpoint record`: runs a command so that every Python in it is recorded."""
