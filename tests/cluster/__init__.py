"""Real Cassandra nodes without Docker, run from the jars that Apache publishes for Maven."""

from tests.cluster.cluster import Cluster
from tests.cluster.java import unavailable_reason
from tests.cluster.ports import free_port

__all__ = ["Cluster", "free_port", "unavailable_reason"]
