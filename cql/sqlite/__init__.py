"""The SQLite engine: the same keys and the same rules for stamps, in one file."""
