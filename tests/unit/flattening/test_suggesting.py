"""cases/shapes.json holds invented messages, each with a right mapping. Model-labelled."""

import json

import pytest

from resolvers.flattening import suggest_mappings
from tests.support.flattening import CASES, DEVICES, NOW, T, name_of, readings, run_case

SHAPES = json.loads((CASES / "shapes.json").read_text(encoding="utf-8"))


def test_the_first_suggestion_reads_the_device_cases():
    wrong = [
        case["name"]
        for case in DEVICES
        if readings(run_case(case, suggest_mappings(case["payload"], NOW)[0]))
        != case["temperatures"]
    ]
    # Its times are local to Berlin, and nothing in the message says so.
    assert wrong == ["tasmota-sensor-single"]


@pytest.mark.parametrize("shape", SHAPES, ids=name_of)
def test_the_first_suggestion_reads_other_shapes(shape):
    case = shape | {"receivedAt": T, "sensor": None if shape["mapping"]["idProperties"] else "s"}
    expected = readings(run_case(case))
    assert expected
    assert readings(run_case(case, suggest_mappings(case["payload"], NOW)[0])) == expected


def test_a_day_and_month_that_could_be_swapped_give_both_mappings():
    mappings = suggest_mappings({"id": "a", "time": "01/02/2013", "temp": 1}, NOW)
    assert [mapping.timestamp_format for mapping in mappings] == ["%d/%m/%Y", "%m/%d/%Y"]


def test_a_location_is_suggested():
    message = {"id": "a", "temp": 1, "at": {"coordinates": [10.5, 50.5]}}
    first = suggest_mappings(message, NOW)[0]
    assert (first.latitude_property, first.longitude_property) == (
        "at.coordinates[1]",
        "at.coordinates[0]",
    )


def test_samples_without_a_temperature():
    [mapping] = suggest_mappings({"deviceId": "a", "time": T, "door": "open"}, NOW)
    assert (mapping.id_properties, mapping.timestamp_property) == (("deviceId",), "time")
    assert mapping.temperature_property is None
    assert suggest_mappings([], NOW) == suggest_mappings([1, {}], NOW) == []
