"""The fault run: servers and nodes fail under load, and every query must match a model."""
