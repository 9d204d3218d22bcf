"""Small requests that show whether a server works."""

from uuid import uuid4

from tests.support.api import INGEST
from tests.support.readings import at, hourly, reading, temperatures

READ = "query($network: String!) { network(name: $network) { sensors { nodes { name } } } }"


def assert_works(api, network):
    """Writes, settles and reads, on enough sensors that each node is a coordinator."""
    sensors = [uuid4().hex for _ in range(8)]
    api.ingest(network, [reading(s, at(minute), minute) for s in sensors for minute in (10, 20)])
    for sensor in sensors:
        assert temperatures(api, network, sensor) == [(at(10), 10), (at(20), 20)]
    assert {(at(), sensor, 2, 15) for sensor in sensors} <= set(hourly(api, network))


def error_codes(api, network):
    """Of a write and of a read; None for one that succeeds."""
    payload = [reading("probe", at(), 1)]
    answers = (
        api.answer(INGEST, network=network, payload=payload, settle=False),
        api.answer(READ, network=network),
    )
    return [a["errors"][0]["extensions"]["code"] if "errors" in a else None for a in answers]
