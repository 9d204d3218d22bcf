"""A network's temperatures or events, written to a file or a folder."""
