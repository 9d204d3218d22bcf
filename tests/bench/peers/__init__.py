"""How each system is started, fed and queried."""
