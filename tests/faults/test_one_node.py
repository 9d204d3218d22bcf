"""A node with a password and TLS, which is not always there."""

import pytest

from tests.cluster import Cluster
from tests.cluster.certificates import Authority
from tests.faults.probes import assert_works, error_codes
from tests.support.api import eventually
from tests.support.server import Server, isotherm


@pytest.fixture(scope="module")
def cluster(nodes_folder):
    """Not started: the server comes first."""
    cluster = Cluster(nodes_folder, password=True, tls=True)
    yield cluster
    cluster.kill()


@pytest.fixture(scope="module")
def early_server(cluster, nodes_folder):
    server = Server(
        nodes_folder, cluster.url("secure"), connect_seconds=300, **cluster.tls_settings
    )
    server.start(wait=False)
    try:
        server.wait_for_log("Waiting for Cassandra")
        cluster.start()
        server.wait_until(server.is_ready)
        yield server
    finally:
        server.kill()


def test_a_server_that_starts_before_its_node_waits_and_signs_in(early_server):
    with early_server.api() as api:
        assert_works(api, api.create_network())
    assert "cassandra:cassandra" not in early_server.log.read_text()


def test_a_wrong_password_gets_one_line_without_the_password(early_server):
    database = early_server.database.replace(":cassandra@", ":not-the-password@")
    result = early_server.run("migrate", database=database)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "refused the user name and password" in line
    assert "not-the-password" not in line


@pytest.mark.parametrize(
    "unset",
    [("tls", "tls_ca_file", "tls_cert_file", "tls_key_file"), ("tls_cert_file", "tls_key_file")],
)
def test_a_node_that_wants_tls_and_a_certificate_gets_one_line(early_server, unset):
    result = early_server.run("migrate", connect_seconds=0, **dict.fromkeys(unset))
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "ISOTHERM_TLS" in line


def test_a_node_that_another_authority_signed_is_not_trusted(early_server, tmp_path):
    result = early_server.run("migrate", connect_seconds=0, tls_ca_file=Authority(tmp_path).file)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "certificate verify failed" in line


def test_with_the_node_down_requests_are_unavailable_until_it_is_back(early_server, cluster):
    [node] = cluster.nodes
    with early_server.api() as api:
        network = api.create_network()
        assert_works(api, network)

        node.kill()
        assert error_codes(api, network) == ["UNAVAILABLE", "UNAVAILABLE"]
        assert api.http.get("/readyz").status_code == 503
        assert api.http.get("/healthz").status_code == 200
        gave_up = isotherm("migrate", database=early_server.database, connect_seconds=0)
        assert "ISOTHERM_CONNECT_SECONDS" in gave_up.stderr

        node.start()
        eventually(lambda: error_codes(api, network) == [None, None])
        assert_works(api, network)
    assert early_server.is_ready()
    assert "Traceback" not in early_server.log.read_text()
