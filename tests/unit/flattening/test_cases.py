import pytest

from resolvers.timeline.times import write_time
from tests.support.flattening import (
    DEVICES,
    FLATTENING,
    MESSAGES,
    codes,
    columns,
    exactly,
    name_of,
    readings,
    run_case,
)


@pytest.mark.parametrize("case", FLATTENING, ids=name_of)
def test_flattening_case(case):
    result = run_case(case)
    events = [
        {"sensorName": event.sensor, "timestamp": write_time(event.time), "columns": cell}
        for event, cell in zip(result.events, columns(result), strict=True)
    ]
    assert exactly(events) == exactly(case["events"])
    assert codes(result.rejections) == case["rejections"]
    assert set(result.properties) == {name for event in events for name in event["columns"]}


@pytest.mark.parametrize("case", DEVICES + MESSAGES, ids=name_of)
def test_device_case(case):
    result = run_case(case)
    assert readings(result) == case["temperatures"]
    assert codes(result.rejections) == case.get("rejections", [])
