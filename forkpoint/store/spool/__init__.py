"""What a recorded program leaves on disk for the server: the records of a `.forkpoint` file, in batches."""
