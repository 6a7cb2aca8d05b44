"""The `.forkpoint` file: runs as a stream of records, in text. docs/file-format.md describes it."""
