"""What a sample leaves open about a mapping."""

from collections.abc import Iterator
from typing import NamedTuple

from resolvers.flattening.suggesting.choices import Time
from resolvers.flattening.times import parse_by_pattern, parse_date_and_time
from resolvers.flattening.values import shorten, show


class Doubt(NamedTuple):
    # As the API names the field of a mapping.
    field: str
    message: str


def of_time(time: Time, times: list[Time], zone: str) -> Iterator[Doubt]:
    value = next(iter(time.column.values.values()))
    subject = f'The time "{shorten(time.column.name)}" is {show(value)}'
    if patterns := [t.pattern for t in times if t.column is time.column and t is not time]:
        message = f"{subject}, which can be read as {time.pattern} or as {patterns[0]}."
        yield Doubt("timestampFormat", message)
    text = str(value)
    moment = parse_by_pattern(text, time.pattern) if time.pattern else parse_date_and_time(text)
    if moment and not moment.tzinfo and zone == "UTC" and "utc" not in time.column.name.lower():
        yield Doubt("timeZone", f"{subject}, which has no zone. It is read as UTC.")
