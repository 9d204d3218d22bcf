"""Likely mappings for a sample, from general signs: names, values, and what varies.

The temperature is found first. Where it stands decides what is one event, and so which
properties can be that event's time and ID.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from cql.rows import Mapping
from resolvers.errors import BadInput
from resolvers.flattening.payloads import nested_too_deep, read_payload
from resolvers.flattening.plan import check_mapping
from resolvers.flattening.suggesting import choices
from resolvers.flattening.suggesting.sample import Leaf, leaves_of
from resolvers.flattening.suggesting.sources import Reading, Source, sources_in
from resolvers.flattening.suggesting.table import Table

_SUGGESTIONS = 5
# What it costs a mapping to take the second choice of anything.
_SECOND_CHOICE = 2


def suggest_mappings(payload: object, now: int) -> list[Mapping]:
    """Best first. Without ID properties, a mapping needs the sender to name its sensor."""
    try:
        leaves = leaves_of(read_payload(payload).values)
    except RecursionError:
        raise nested_too_deep() from None
    scored = [pair for source in sources_in(leaves) for pair in _mappings(source, leaves, now)]
    scored.sort(key=lambda pair: -pair[0])
    mappings = [mapping for _, mapping in scored] or _without_temperature(leaves, now)
    valid = []
    for mapping in dict.fromkeys(mappings):
        with suppress(BadInput):
            check_mapping(mapping)
            valid.append(mapping)
    return valid[:_SUGGESTIONS]


def _mappings(source: Source, leaves: list[Leaf], now: int) -> Iterator[tuple[float, Mapping]]:
    table = Table(source, leaves)
    times: list[choices.Time | None] = [*choices.times(table, now)[:2]] or [None]
    latitude, longitude = choices.location(table)
    for time_rank, time in enumerate(times):
        others = product(enumerate(choices.ids(table, time)), enumerate(choices.units(table)))
        for (id_rank, ids), (unit_rank, unit) in others:
            mapping = Mapping(
                id_properties=tuple(column.name for column in ids),
                timestamp_property=time.column.name if time else None,
                temperature_property=table.temperature_path([*ids, time.column] if time else ids),
                unit=unit,
                time_zone=choices.zone(table, time),
                timestamp_format=time.pattern if time else None,
                latitude_property=latitude,
                longitude_property=longitude,
            )
            yield source.score - _SECOND_CHOICE * (time_rank + id_rank + unit_rank), mapping


def _without_temperature(leaves: list[Leaf], now: int) -> list[Mapping]:
    """Such events can be stored all the same, given an ID or a time."""
    firsts = {leaf.place[0]: leaf for leaf in reversed(leaves)}
    if not firsts:
        return []
    table = Table(
        Source((), [Reading(leaf, None, 0, (), None) for leaf in firsts.values()]), leaves
    )
    time = next(iter(choices.times(table, now)), None)
    ids = tuple(column.name for column in choices.ids(table, time)[0])
    if not time:
        return [Mapping(ids, None, None)] if ids else []
    return [Mapping(ids, time.column.name, None, timestamp_format=time.pattern)]
