import json
from datetime import UTC, datetime, timedelta

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def ms(text):
    return (datetime.fromisoformat(text) - EPOCH) // timedelta(milliseconds=1)


def iso(time):
    return (EPOCH + timedelta(milliseconds=time)).isoformat()


def between(start, stop):
    """The `from` and `to` arguments, from epoch milliseconds."""
    return f'from: "{iso(start)}", to: "{iso(stop)}"'


def send(api, network, readings):
    """Readings are (sensor, epoch milliseconds, temperature)."""
    for at in range(0, len(readings), 5_000):
        some = readings[at : at + 5_000]
        messages = [{"id": s, "timestamp": iso(t), "temperature": v} for s, t, v in some]
        assert api.ingest(network, json.dumps(messages))["temperatures"] == len(some)


def network_with(api, readings):
    network = api.create_network()
    send(api, network, readings)
    return network


def refusal(api, network, sensor, selection):
    """The code and message with which a field of the sensor, or with None the network, fails."""
    if sensor is not None:
        selection = f'sensor(name: "{sensor}") {{ {selection} }}'
    return api.error(f'{{ network(name: "{network}") {{ {selection} }} }}')
