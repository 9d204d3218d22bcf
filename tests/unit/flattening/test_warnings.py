"""What is stored, but remarked on."""

import pytest

from resolvers.flattening import nearest
from tests.support.flattening import NOW, T, codes, run


def found(result):
    return [(warning.pointer, warning.code.value) for warning in result.warnings]


def test_a_null_temperature_among_good_ones():
    messages = [{"id": str(n), "t": T, "v": v} for n, v in enumerate([None, 1, ""])]
    result = run([*messages, {"id": "door", "t": T}])
    assert found(result) == [("/0", "BAD_TEMPERATURE"), ("/2", "BAD_TEMPERATURE")]
    assert codes(run(messages[::2]).warnings) == ["NO_TEMPERATURE"]


def test_an_id_with_white_space_around_it():
    messages = [{"id": name, "n": 1, "t": T, "v": 1} for name in ("attic", " attic ", " attic ")]
    assert found(run(messages)) == found(run(messages, ["id", "n"])) == [("/1", "PADDED_ID")]
    assert found(run(messages[0], sensor="attic\n")) == [("", "PADDED_ID")]
    assert found(run({"id": "in / out", "t": T, "v": 1})) == []


def test_a_time_more_than_five_minutes_ahead():
    times = [NOW + 300_000, NOW + 300_001, "2026-01-01T01:00Z", "2026-01-01T01:00Z"]
    result = run([{"id": "a", "t": time, "v": 1} for time in times])
    assert found(result) == [(f"/{index}", "FUTURE_TIMESTAMP") for index in (1, 2, 3)]
    assert "60 minutes ahead" in result.warnings[1].message
    assert len(result.events) == 4


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("temperature", "data.tempC"),
        ("timestamp", "time"),
        ("id", "deviceId"),
        ("humdity", "humidity"),
        ("Battery", "battery"),
        ("pressure", None),
        ("serial", None),
        ("t", None),
    ],
)
def test_the_nearest_name_is_a_related_one(wanted, expected):
    assert nearest(wanted, ["battery", "humidity", "data.tempC", "time", "deviceId"]) == expected


def test_no_hint_is_better_than_an_unrelated_one():
    [warning] = run({"id": "a", "t": T, "battery": 3}, value="temperature").warnings
    assert warning.message == 'No event has a temperature in "temperature".'
