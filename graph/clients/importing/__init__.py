"""Files in, through the API."""
