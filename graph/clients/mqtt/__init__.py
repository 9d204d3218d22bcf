"""The bridge from an MQTT broker to a network."""
