"""The Cassandra engine."""
