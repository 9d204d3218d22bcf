"""What each field does. Knows no HTTP, Strawberry or CQL text."""
