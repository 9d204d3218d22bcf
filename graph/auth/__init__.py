"""Telling who is calling, from a key or a token."""
