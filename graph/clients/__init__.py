"""Programs that use the API from outside: import, export and the demo."""
