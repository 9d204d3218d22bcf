"""The explorer and GraphiQL."""
