"""What clients touch: the schema, its transports, the pages and the command line."""
