"""The Strawberry types: the contract, and one call to a resolver for each field."""
