"""The store's protocols over a file's contents, which a process holds in memory."""
