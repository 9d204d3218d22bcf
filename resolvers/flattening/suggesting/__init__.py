"""Likely mappings for a sample, from general signs: names, values, and what varies.

The temperature is found first. Where it stands decides what is one event, and so which
properties can be that event's time and ID.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from cql.rows import Mapping
from resolvers.errors import BadInput
from resolvers.flattening.overlays import Changes, api_name, overlay
from resolvers.flattening.payloads import nested_too_deep, read_payload
from resolvers.flattening.plan import check_mapping
from resolvers.flattening.suggesting import choices
from resolvers.flattening.suggesting.doubts import Doubt, of_time
from resolvers.flattening.suggesting.sample import Leaf, leaves_of
from resolvers.flattening.suggesting.sources import LIKELY, Reading, Source, sources_in
from resolvers.flattening.suggesting.table import Table

_SUGGESTIONS = 5
# What it costs a mapping to take the second choice of anything.
_SECOND_CHOICE = 2


@dataclass(frozen=True, slots=True)
class Suggestion:
    mapping: Mapping
    doubts: list[Doubt]


def suggest_mappings(payload: object, now: int) -> list[Mapping]:
    """Best first. Without ID properties, a mapping needs the sender to name its sensor."""
    return [suggestion.mapping for suggestion in suggestions(payload, now)]


def suggestions(payload: object, now: int, given: Changes | None = None) -> list[Suggestion]:
    """Best first. Each keeps the fields that are `given`, and has no doubt of them."""
    overlay(Mapping((), None, None), given)
    try:
        leaves = leaves_of(read_payload(payload).values)
    except RecursionError:
        raise nested_too_deep() from None
    scored = [pair for source in sources_in(leaves) for pair in _suggestions(source, leaves, now)]
    scored.sort(key=lambda pair: -pair[0])
    none = Doubt("temperatureProperty", "Nothing in the sample looks like a temperature.")
    found = [each for _, each in scored] or [
        Suggestion(mapping, [none]) for mapping in _without_temperature(leaves, now)
    ]
    settled = {api_name(field) for field in given or ()}
    valid: dict[Mapping, Suggestion] = {}
    for each in found:
        with suppress(BadInput):
            mapping = overlay(each.mapping, given)
            check_mapping(mapping)
            doubts = [doubt for doubt in each.doubts if doubt.field not in settled]
            valid.setdefault(mapping, Suggestion(mapping, doubts))
    return list(valid.values())[:_SUGGESTIONS]


def _suggestions(
    source: Source, leaves: list[Leaf], now: int
) -> Iterator[tuple[float, Suggestion]]:
    table = Table(source, leaves)
    all_times = choices.times(table, now)
    times: list[choices.Time | None] = [*all_times[:2]] or [None]
    units = choices.units(table)
    latitude, longitude = choices.location(table)
    for time_rank, time in enumerate(times):
        others = product(enumerate(choices.ids(table, time)), enumerate(units))
        for (id_rank, ids), (unit_rank, unit) in others:
            path = table.temperature_path([*ids, time.column] if time else ids)
            mapping = Mapping(
                id_properties=tuple(column.name for column in ids),
                timestamp_property=time.column.name if time else None,
                temperature_property=path,
                unit=unit,
                time_zone=choices.zone(table, time),
                timestamp_format=time.pattern if time else None,
                latitude_property=latitude,
                longitude_property=longitude,
            )
            doubts = [*of_time(time, all_times, mapping.time_zone)] if time else []
            if source.score < LIKELY:
                message = f'Nothing says that "{path}" is a temperature.'
                doubts.append(Doubt("temperatureProperty", message))
            if len(units) > 1:
                message = f'Nothing states the unit of "{path}". It is read as {unit.value}.'
                doubts.append(Doubt("unit", message))
            cost = _SECOND_CHOICE * (time_rank + id_rank + unit_rank)
            yield source.score - cost, Suggestion(mapping, doubts)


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
