"""Three replicas at QUORUM."""

import pytest

from tests.cluster import Cluster
from tests.faults.probes import assert_works, error_codes
from tests.support.api import eventually
from tests.support.changes import delete_network
from tests.support.server import Server


@pytest.fixture(scope="module")
def ring(nodes_folder):
    with Cluster(nodes_folder, size=3) as cluster:
        with Server(nodes_folder, cluster.url("ring")) as server, server.api() as api:
            yield cluster, server, api, api.create_network()
        assert "Traceback" not in server.log.read_text()


def test_a_new_keyspace_has_a_replica_on_each_of_three_nodes(ring):
    cluster, *_ = ring
    with cluster.session() as session:
        query = "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = 'ring'"
        assert session.execute(query).one().replication == {
            "class": "org.apache.cassandra.locator.NetworkTopologyStrategy",
            "datacenter1": "3",
        }


def test_reads_and_writes_go_on_with_one_node_paused(ring):
    cluster, _, api, network = ring
    assert_works(api, network)
    cluster.nodes[1].pause()
    try:
        assert_works(api, network)
    finally:
        cluster.nodes[1].resume()


def test_a_creation_that_waited_at_a_frozen_node_does_not_revive_its_network(ring):
    cluster, _, api, _ = ring
    for frozen in cluster.nodes[:2]:
        frozen.pause()
        try:
            # About one in three goes to the frozen node first.
            names = [api.create_network(region="frozen") for _ in range(5)]
            for name in names:
                delete_network(api, name)
        finally:
            frozen.resume()
        # Creations take turns, so by the end of these the node has worked off its queue.
        for _ in range(3):
            delete_network(api, api.create_network())
        assert api.data('{ networks(region: "frozen") { nodes { name } } }') == {
            "networks": {"nodes": []}
        }


def test_one_node_down_costs_nothing_and_two_cost_only_their_absence(ring, tmp_path):
    cluster, server, api, network = ring
    first, second, _ = cluster.nodes
    assert_works(api, network)

    first.kill()
    assert_works(api, network)
    # Its first contact point is the node that is down.
    with Server(tmp_path, server.database) as late, late.api() as late_api:
        assert_works(late_api, network)

    second.kill()
    assert error_codes(api, network) == ["UNAVAILABLE", "UNAVAILABLE"]

    cluster.start()
    eventually(lambda: error_codes(api, network) == [None, None])
    assert_works(api, network)
    assert server.run("check").returncode == 0
