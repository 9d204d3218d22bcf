"""Seeded histories of late, repeated, corrected and deleted readings, against a plain model."""

import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import pytest

from tests.support.changes import delete_readings, delete_sensor
from tests.support.readings import at, hourly, reading, temperatures

pytestmark = pytest.mark.slow

CLIENTS = 6
# Few enough that they collide: around a midnight, and in another month.
TIMES = [at(minute) for minute in [*range(700, 1000, 7), *range(40_000, 40_100, 9)]]


def live_a_history(apis, network, client, seed):
    """One client's sensors, each with its events as (time, value) and its readings by time."""
    chance = random.Random(seed * CLIENTS + client)
    events, readings = defaultdict(set), defaultdict(dict)
    sensors = [f"{client}-{number}" for number in range(3)]
    deleted = set()
    for _ in range(30):
        api, sensor, roll = chance.choice(apis), chance.choice(sensors), chance.random()
        if roll < 0.85 or sensor not in events:
            batch = [
                (chance.choice(sensors), chance.choice(TIMES), chance.randrange(-40, 120) / 4)
                for _ in range(chance.choice([1, 3, 20]))
            ]
            # A sensor that was just deleted reappears on settling, and the next step may need it.
            settle = any(name in deleted and name not in events for name, _, _ in batch)
            for _ in range(chance.choice([1, 1, 2])):
                api.ingest(network, [reading(*each) for each in batch], settle=settle)
            for name, time, value in batch:
                events[name].add((time, value))
                readings[name][time] = value
        elif roll < 0.95:
            start, stop = sorted(chance.sample(TIMES, 2))
            delete_readings(api, network, sensor, start, stop)
            events[sensor] = {each for each in events[sensor] if not start <= each[0] < stop}
            readings[sensor] = {t: v for t, v in readings[sensor].items() if not start <= t < stop}
        else:
            delete_sensor(api, network, sensor)
            deleted.add(sensor)
            del events[sensor], readings[sensor]
    return {name: (events[name], sorted(readings[name].items())) for name in events}


@pytest.mark.parametrize("seed", [1, 2])
def test_parallel_clients_on_three_workers_agree_with_the_model(api, server, other_server, seed):
    network = api.create_network(expectedSensors=2_000)
    with other_server.api() as other, ThreadPoolExecutor(CLIENTS) as pool:
        parts = pool.map(
            lambda client: live_a_history([api, other], network, client, seed), range(CLIENTS)
        )
        model = dict(sorted(item for part in parts for item in part.items()))
    api.ingest(network, [])

    hours = defaultdict(list)
    for name, (events, readings) in model.items():
        assert temperatures(api, network, name) == readings
        stored = api.every(network, name, "events", "timestamp columns")
        assert sorted(
            (e["timestamp"], e["columns"]["temperature_double"]) for e in stored
        ) == sorted(events)
        for time, value in readings:
            hours[f"{time[:13]}:00:00.000Z", name].append(value)
    assert hourly(api, network) == [
        (*key, len(values), fmean(values)) for key, values in sorted(hours.items())
    ]
    assert api.every(
        network, None, "sensors", "name firstReadingAt latest { timestamp value }"
    ) == [
        {
            "name": name,
            "firstReadingAt": readings[0][0] if readings else None,
            "latest": dict(zip(("timestamp", "value"), readings[-1], strict=True))
            if readings
            else None,
        }
        for name, (_, readings) in model.items()
    ]
    assert api.network(network, "sensorCount") == {"sensorCount": len(model)}
    assert server.run("check", "--network", network).returncode == 0


def test_clients_that_race_on_one_sensor_leave_averages_that_match_its_rows(api, other_server):
    network = api.create_network()

    def send(client, seed):
        chance = random.Random(seed)
        for _ in range(20):
            batch = [
                reading("a", at(chance.randrange(60)), chance.randrange(100)) for _ in range(5)
            ]
            client.ingest(network, batch, settle=chance.random() < 0.2)

    with other_server.api() as other, ThreadPoolExecutor(8) as pool:
        list(pool.map(send, [api, other] * 4, range(8)))
    api.ingest(network, [])

    stored = temperatures(api, network, "a")
    assert hourly(api, network) == [(at(), "a", 60, fmean(value for _, value in stored))]
    assert (
        tuple(api.sensor(network, "a", "latest { timestamp value }")["latest"].values())
        == stored[-1]
    )
