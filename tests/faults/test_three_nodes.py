"""Three replicas at QUORUM."""

from uuid import uuid4

import pytest

from tests.cluster import Cluster
from tests.faults.probes import assert_works, error_codes
from tests.support.api import eventually
from tests.support.server import Server

CREATE = 'mutation($n: String!) { createNetwork(input: {name: $n, region: "frozen"}) { id } }'
DELETE = "mutation($n: String!) { deleteNetwork(name: $n) }"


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


def answered(api, mutation, name, done_before):
    """Rounds of Paxos that meet may time out, and the sender is then told to try again."""

    def is_done():
        codes = {e["extensions"]["code"] for e in api.answer(mutation, n=name).get("errors", ())}
        assert codes <= {"UNAVAILABLE", done_before}
        return "UNAVAILABLE" not in codes

    eventually(is_done)


def create_and_delete(api, count):
    names = [uuid4().hex for _ in range(count)]
    for name in names:
        answered(api, CREATE, name, done_before="ALREADY_EXISTS")
    for name in names:
        answered(api, DELETE, name, done_before="NOT_FOUND")


def test_a_creation_that_waited_at_a_frozen_node_does_not_revive_its_network(ring):
    cluster, _, api, _ = ring
    for frozen in cluster.nodes[:2]:
        frozen.pause()
        try:
            # About one in three goes to the frozen node first.
            create_and_delete(api, 5)
        finally:
            frozen.resume()
        # Creations take turns, so by the end of these the node has worked off its queue.
        create_and_delete(api, 3)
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
