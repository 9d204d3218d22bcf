import pytest

from tests.cluster import Cluster
from tests.faults.probes import assert_works
from tests.support.server import Server


@pytest.fixture(scope="module")
def cluster(nodes_folder):
    with Cluster(nodes_folder, size=2, datacenters=["east", "west"]) as running:
        yield running


def has_coordinated(cluster, node, keyspace):
    """A statement is prepared on just the nodes that it is sent to."""
    with cluster.session(node) as session:
        prepared = session.execute("SELECT query_string FROM system.prepared_statements")
        return any(f"{keyspace}." in text for (text,) in prepared)


def test_a_server_talks_only_to_its_own_data_centre_and_both_get_replicas(cluster, tmp_path):
    east, west = cluster.nodes
    with Server(tmp_path, cluster.url("spread"), local_datacenter="west") as server:
        with server.api() as api:
            assert_works(api, api.create_network())
        assert has_coordinated(cluster, west, "spread")
        assert not has_coordinated(cluster, east, "spread")

    with cluster.session() as session:
        query = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = 'spread'"
        replication = session.execute(query).one().replication
    assert (replication["east"], replication["west"]) == ("1", "1")
