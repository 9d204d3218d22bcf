import threading
from concurrent.futures import ThreadPoolExecutor

from cql import tables
from cql.engine import EVERYTHING
from resolvers.timeline import clock
from tests.support.api import INGEST
from tests.support.inside import inside
from tests.support.readings import START, at, hourly, reading, temperatures

DAY = int(START.timestamp()) // 86_400
ENDS = "firstReadingAt latest { timestamp value }"


def delete_readings(api, network, start, stop):
    range = f'from: "{start}", to: "{stop}"'
    query = (
        f'mutation {{ deleteReadings(network: "{network}", sensor: "a", {range}) {{ {ENDS} }} }}'
    )
    return api.data(query)["deleteReadings"]


def rows_left(server, network_id, sensors):
    """The tables that still hold a row of the network, around the day of START."""
    days = range(DAY - 1, DAY + 2)
    now = clock.now_ms()
    keys = {
        tables.TEMPERATURES_BY_SENSOR: [(sensor, day) for sensor in sensors for day in days],
        tables.EVENTS_BY_SENSOR: [(sensor, day) for sensor in sensors for day in days],
        tables.SUMMARIES_BY_SENSOR: [(sensor, START.year) for sensor in sensors],
        tables.TEMPERATURES_BY_NETWORK: [(day, 0) for day in days],
        tables.SENSORS_BY_NETWORK: [()],
        tables.PROPERTIES_BY_NETWORK: [()],
        tables.REJECTIONS_BY_NETWORK: [(now // clock.DAY_MS - ago,) for ago in (0, 1)],
        tables.ARRIVALS_BY_NETWORK: [(now // 300_000 - ago,) for ago in (0, 1)],
    }

    async def look(service):
        return {
            table.name
            for table, partitions in keys.items()
            for key in partitions
            if await service.engine.read(table, (network_id, *key), EVERYTHING, 1)
        }

    return inside(server, look)


def id_of(server, network):
    return inside(server, lambda service: service.service.networks.read(network)).id


def test_deleting_readings_corrects_what_was_derived(api):
    network = api.create_network()
    api.ingest(network, [reading(name, at(m), m) for name in "ab" for m in (0, 10, 20, 70, 2000)])

    assert delete_readings(api, network, at(20), "9999-01-01T00:00:00Z") == {
        "firstReadingAt": at(),
        "latest": {"timestamp": at(10), "value": 10},
    }
    assert [row for row in hourly(api, network) if row[1] == "a"] == [(at(), "a", 2, 5)]
    assert len(api.every(network, "a", "events", "timestamp")) == 2
    assert len(temperatures(api, network, "b")) == 5
    assert delete_readings(api, network, "0001-01-01T00:00:00Z", at(10))["firstReadingAt"] == at(10)
    assert delete_readings(api, network, at(), at(60)) == {"firstReadingAt": None, "latest": None}
    assert api.network(network, "sensorCount") == {"sensorCount": 2}

    api.ingest(network, reading("a", at(10), 7))
    assert temperatures(api, network, "a") == [(at(10), 7)]


def test_a_deleted_sensor_is_gone_and_comes_back_empty(api, server):
    network = api.create_network()
    api.ingest(network, [reading("a", at(m), m) for m in (0, 900)])
    api.data(
        f'mutation {{ putSensors(network: "{network}", '
        f'sensors: [{{name: "a", latitude: 1}}]) {{ id }} }}'
    )
    node = api.sensor(network, "a", "id")["id"]
    delete = f'mutation {{ deleteSensor(network: "{network}", name: "a") }}'

    assert api.data(delete) == {"deleteSensor": node}
    assert api.error(delete)[0] == "NOT_FOUND"
    assert api.network(network, "sensorCount sensors { nodes { name } }") == {
        "sensorCount": 0,
        "sensors": {"nodes": []},
    }
    assert rows_left(server, id_of(server, network), "a") == {
        "sensors_by_network",
        "properties_by_network",
        "arrivals_by_network",
    }

    api.ingest(network, reading("a", at(5), 3))
    assert api.sensor(network, "a", f"latitude {ENDS}") == {
        "latitude": None,
        "firstReadingAt": at(5),
        "latest": {"timestamp": at(5), "value": 3},
    }
    assert hourly(api, network) == [(at(), "a", 1, 3)]
    assert api.network(network, "sensorCount") == {"sensorCount": 1}


def test_a_deleted_network_leaves_no_row(api, server):
    network = api.create_network()
    api.ingest(
        network, [reading(name, at(m), m) for name in "ab" for m in (0, 900)] + [{"no": "id"}]
    )
    network_id, node = id_of(server, network), api.network(network, "id")["id"]
    assert len(rows_left(server, network_id, "ab")) == 8

    assert api.data(f'mutation {{ deleteNetwork(name: "{network}") }}') == {"deleteNetwork": node}
    assert rows_left(server, network_id, "ab") == set()


def test_a_network_made_again_is_empty_and_closed_while_others_ingest(api, server, other_server):
    network = api.create_network()
    network_id, node = id_of(server, network), api.network(network, "id")["id"]
    sending, stop = threading.Barrier(4), threading.Event()

    def keep_sending(client, sensor):
        client.ingest(network, reading(sensor, at(), 0))
        sending.wait(60)
        second = 0
        while not stop.is_set():
            second += 1
            client.answer(
                INGEST,
                network=network,
                payload=reading(sensor, at(seconds=second), 1),
                settle=False,
            )
        return client.error(INGEST, network=network, payload=reading(sensor, at(), 1))[0]

    secret = api.create_key("MANAGE", networks=[network])["secret"]
    with other_server.api(secret) as old, ThreadPoolExecutor(3) as pool:
        outcomes = pool.map(keep_sending, [old] * 3, "abc")
        try:
            sending.wait(60)
            api.data(f'mutation {{ deleteNetwork(name: "{network}") }}')
            api.create_network(network)
        finally:
            stop.set()
        assert list(outcomes) == ["NOT_FOUND"] * 3
        assert old.network(network, "name") is None
    api.ingest(network, [])

    assert api.network(
        network, "sensorCount sensors { nodes { name } } properties { nodes { name } }"
    ) == {
        "sensorCount": 0,
        "sensors": {"nodes": []},
        "properties": {"nodes": []},
    }
    assert hourly(api, network) == []
    assert api.data("query($id: ID!) { node(id: $id) { id } }", id=node) == {"node": None}
    assert rows_left(server, network_id, "abc") == set()
