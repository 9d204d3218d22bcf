import pytest

from tests.cluster import unavailable_reason
from tests.support.needs import missing


@pytest.fixture(scope="module")
def nodes_folder(tmp_path_factory):
    """For tests that harm their nodes, and so cannot borrow ISOTHERM_TEST_CASSANDRA's."""
    if reason := unavailable_reason():
        missing(f"NOT TESTED ON FAILING NODES: {reason}")
    return tmp_path_factory.mktemp("nodes")
