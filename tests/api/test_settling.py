"""Failures at chosen moments, between a real engine's writes."""

import asyncio
from uuid import uuid4

import pytest

from cql.engine import Put, StorageRefused, StorageUnavailable
from cql.tables import TEMPERATURES_BY_NETWORK, TEMPERATURES_BY_SENSOR
from resolvers.base import metrics
from resolvers.settling import journal, notes
from resolvers.settling import settler as settling
from resolvers.stores import sensors as sensor_store
from resolvers.stores import summaries
from resolvers.timeline import clock
from tests.support.api import INGEST, eventually
from tests.support.inside import inside
from tests.support.readings import START, at, hourly, reading, temperatures
from tests.support.server import Server

MILLIS = int(START.timestamp() * 1000)
DAY = MILLIS // clock.DAY_MS


def failing(table, error, times=1):
    left = iter(range(times))

    async def before_write(tables):
        if table in tables and next(left, None) is not None:
            raise error

    return before_write


def left_by_a_dead_worker(server, name, make_note, age_seconds=31):
    """A journal that holds one note, none of whose rows were written."""

    async def die(service):
        network = await service.service.networks.read(name)
        with pytest.MonkeyPatch.context() as patch:
            past = iter(range(clock.stamp() - age_seconds * clock.SECOND_MICROS, clock.stamp()))
            note = make_note(network)
            patch.setattr(clock, "stamp", lambda: next(past))
            await journal.Journal(service.engine).record(notes.encode(note))

    inside(server, die)


def ingested(network, value, stamp=None):
    event = ("a", MILLIS, bytes(16), b"{}", value)
    return notes.Ingested(network.id, network.name, stamp or clock.stamp(), [event], {}, [])


def test_what_is_derived_catches_up_by_itself(api):
    network = api.create_network()
    api.ingest(network, [reading("a", at(n), n) for n in range(3)], settle=False)
    assert len(temperatures(api, network, "a")) == 3
    eventually(lambda: api.network(network, "sensorCount") == {"sensorCount": 1})
    assert hourly(api, network) == [(at(), "a", 3, 1)]


@pytest.mark.parametrize(
    "table", ["events_by_sensor", "temperatures_by_network", "sensors_by_network"]
)
def test_a_failed_write_is_made_good(api, server, table):
    network = api.create_network()

    async def fail_twice(service):
        async with service.service.settling():
            service.engine.before_write = failing(table, StorageUnavailable("timed out"), times=2)
            answer = await service.answer(INGEST, network=network, payload=reading("a", at(), 5))
            assert answer["errors"][0]["extensions"]["code"] == "UNAVAILABLE"
            assert metrics.UNSETTLED_NOTES._value.get() == 1

    inside(server, fail_twice)
    assert hourly(api, network) == [(at(), "a", 1, 5)]
    assert api.network(network, "sensorCount") == {"sensorCount": 1}


def test_a_note_that_the_database_refuses_is_set_aside_and_reported(tmp_path, caplog):
    with Server(tmp_path) as server, server.api() as api:
        network = api.create_network()

        async def refuse(service):
            async with service.service.settling():
                service.engine.before_write = failing(
                    "events_by_sensor", StorageRefused("invalid"), times=2
                )
                assert "errors" in await service.answer(
                    INGEST, network=network, payload=reading("a", at(), 5)
                )

        inside(server, refuse)
        assert "set aside" in caplog.text
        assert "1 change(s) could not be applied" in server.run("check").stdout


def test_a_dead_workers_note_is_applied_and_announced_as_it_now_stands(api, server):
    network = api.create_network()
    before_the_correction = clock.stamp()
    api.ingest(network, reading("a", at(), 2))
    cursor = api.network(network, "arrivals { cursor }")["arrivals"]["cursor"]
    left_by_a_dead_worker(server, network, lambda row: ingested(row, 1, before_the_correction))
    api.ingest(network, [])

    assert len(api.every(network, "a", "events", "timestamp")) == 2
    assert hourly(api, network) == [(at(), "a", 1, 2)]
    announced = api.network(network, f'arrivals(after: "{cursor}") {{ readings {{ value }} }}')
    assert {each["value"] for each in announced["arrivals"]["readings"]} == {2}


@pytest.mark.parametrize(
    ("make_note", "sensors", "hours"),
    [
        (
            lambda row: notes.ReadingsDeleted.of(row, sensor="a", start=MILLIS, stop=MILLIS + 1),
            2,
            ["b"],
        ),
        (lambda row: notes.SensorDeleted.of(row, sensor="a"), 1, ["b"]),
    ],
    ids=["readings", "sensor"],
)
def test_a_deletion_survives_a_crash(api, server, make_note, sensors, hours):
    network = api.create_network()
    api.ingest(network, [reading(name, at(), 1) for name in "ab"])
    left_by_a_dead_worker(server, network, make_note)
    api.ingest(network, [])

    assert api.network(network, "sensorCount") == {"sensorCount": sensors}
    assert [row[1] for row in hourly(api, network)] == hours
    assert server.run("check", "--network", network).returncode == 0


def test_deleting_a_network_survives_a_crash(api, server):
    network = api.create_network()
    api.ingest(network, reading("a", at(), 1))
    left_by_a_dead_worker(
        server, network, lambda row: notes.NetworkDeleted.of(row, shards=row.shards)
    )
    eventually(lambda: api.network(network, "name") is None)


def test_a_replay_does_not_revive_a_sensor_that_was_deleted_after_it(api, server):
    network = api.create_network()
    api.ingest(network, reading("a", at(days=40), 1))
    before_the_deletion = clock.stamp()
    api.data(f'mutation {{ deleteSensor(network: "{network}", name: "a") }}')
    left_by_a_dead_worker(server, network, lambda row: ingested(row, 1, before_the_deletion))
    api.ingest(network, [])

    assert (api.sensor(network, "a", "name"), hourly(api, network)) == (None, [])
    api.ingest(network, reading("a", at(1), 7))
    assert temperatures(api, network, "a") == [(at(1), 7)]


def test_a_note_older_than_tombstones_are_kept_is_not_replayed(api, server):
    network = api.create_network()
    long_ago = clock.stamp() - 11 * 86_400 * clock.SECOND_MICROS
    left_by_a_dead_worker(server, network, lambda row: ingested(row, 1, long_ago))
    api.ingest(network, [])
    assert api.sensor(network, "a", "name") is None


def test_a_note_stored_after_the_lease_ran_out_is_recorded_again(server, monkeypatch):
    monkeypatch.setattr(journal, "LEASE_MICROS", clock.SECOND_MICROS)

    async def pause_once(service):
        written = []

        async def before_write(tables):
            written.extend(tables & {"journals", "notes_by_journal"})
            if written == ["journals", "notes_by_journal"]:
                await asyncio.sleep(1.1)

        service.engine.before_write = before_write
        log = journal.Journal(service.engine)
        log.finish([await log.record(b"a note")])
        service.engine.before_write = None
        await log.close()
        return written

    written = inside(server, pause_once)
    assert written[:2] == ["journals", "notes_by_journal"]
    assert "journals" in written[2:-1]
    assert written[-1] == "notes_by_journal"


def test_ingest_is_refused_while_settling_stays_behind(api, server, monkeypatch):
    monkeypatch.setattr(settling, "BEHIND_SECONDS", 0)
    monkeypatch.setattr(settling, "PATIENCE_SECONDS", 0.2)
    network = api.create_network()

    async def fall_behind(service):
        async with service.service.settling():
            service.engine.before_write = failing(
                "temperatures_by_network", StorageUnavailable("slow")
            )
            return [
                await service.answer(
                    INGEST, network=network, payload=reading("a", at(n), n), settle=False
                )
                for n in range(2)
            ]

    first, second = inside(server, fall_behind)
    assert "errors" not in first
    assert "not keeping up" in second["errors"][0]["message"]


def test_check_finds_each_kind_of_difference_and_repairs_it(api, server):
    name = api.create_network()
    api.ingest(name, [reading(sensor, at(n), n) for sensor in "ab" for n in range(2)])
    api.ingest(name, [])

    async def damage(service):
        network, stamp = await service.service.networks.read(name), clock.stamp()
        (cell,) = summaries.summarize([0], [0.0]).values()
        await service.engine.write(
            [
                Put(
                    TEMPERATURES_BY_SENSOR,
                    (network.id, "a", DAY),
                    ("value",),
                    [(MILLIS - 1, 9.0), (MILLIS + 120_000, 9.0)],
                    stamp,
                ),
                Put(
                    TEMPERATURES_BY_NETWORK,
                    (network.id, DAY + 1, 0),
                    ("summary",),
                    [(MILLIS + clock.DAY_MS, "stray", cell)],
                    stamp,
                ),
                sensor_store.put(network.id, ("alive_stamp",), [("uncounted", stamp)], stamp),
            ]
        )

    inside(server, damage)
    found = server.run("check", "--network", name)
    assert found.returncode == 1
    for what in (
        "sensor count",
        "hourly row of 'a'",
        "hourly row of 'stray'",
        "summary of 'a'",
        "first reading",
        "latest reading",
    ):
        assert what in found.stdout
    assert "'b'" not in found.stdout

    assert server.run("check", "--network", name, "--repair").returncode == 0
    assert hourly(api, name) == [(at(-60), "a", 1, 9), (at(), "a", 3, 10 / 3), (at(), "b", 2, 0.5)]
    assert "no network" in server.run("check", "--network", uuid4().hex).stderr
