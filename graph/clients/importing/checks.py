"""What a file's first messages leave open, settled or refused before anything is stored."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC

from graph.clients.importing.json_source import decode
from graph.clients.importing.network import Network
from graph.clients.importing.records import Doubt, MappingFields, Record, Source
from resolvers.errors import BadInput
from resolvers.flattening.names import STAR, Key, parse_name
from resolvers.flattening.patterns import fitting_patterns, patterns_like
from resolvers.flattening.suggesting.signs import says_temperature, unit_in
from resolvers.flattening.times import read_time

_RECORDS_TRIED = 20
_SPREADSHEET_DAY = re.compile(r"[34]\d{4}([.,]\d+)?")


def check_unit(source: Source, mapping: MappingFields, network: Network) -> None:
    """A property's name may give its unit away."""
    name = mapping.get("temperatureProperty") or ""
    named = unit_in(name) if says_temperature(name) else None
    unit = network.unit(mapping)
    if named and named.value != unit and "unit" not in mapping and network.mapping is not None:
        message = f'"{name}" looks like {named.value.title()}, and the mapping says {unit.title()}.'
        source.doubts.append(Doubt("unit", message, [named.value, unit]))


def check_times(
    source: Source, sample: list[Record], network: Network, overlay: MappingFields
) -> MappingFields:
    """The timestampFormat that the times need, if they allow only one."""
    mapping = (network.mapping or {}) | overlay
    times = list(_times(sample, mapping.get("timestampProperty")))
    if times and all(_SPREADSHEET_DAY.fullmatch(text) for _, text in times):
        source.notes.append(
            f'times such as "{times[0][1]}" look like a spreadsheet\'s day numbers. '
            "Format that column as a date and time, and save it again."
        )
    if mapping.get("timestampFormat"):
        return {}
    layouts = defaultdict(list)
    for record, text in times:
        if read_time(text, UTC, None)[0] is None and (patterns := patterns_like(text)):
            layouts[patterns[0]].append((record, text))
    unread = max(layouts.values(), key=len, default=[])
    # The key may be blind to a format that the network has.
    if len(unread) * 2 >= len(times) > 0 and not network.reads_time(unread[0][0], overlay):
        return _only_pattern(source, unread)
    return {}


def note_zone(
    source: Source, sample: list[Record], network: Network, overlay: MappingFields
) -> None:
    """Where another zone would give other times, and none was named."""
    if (network.mapping or {}).get("timeZone") == "UTC" and "timeZone" not in overlay:
        first = [each for each in sample[:_RECORDS_TRIED] if each.mapping == sample[0].mapping]
        here, elsewhere = (
            [event.time for event in network.events(first, overlay | {"timeZone": zone})]
            for zone in ("UTC", "Asia/Tokyo")
        )
        if here != elsewhere:
            source.notes.append("times without an offset are read as UTC; see --time-zone.")


def _only_pattern(source: Source, times: list[tuple[Record, str]]) -> MappingFields:
    source.doubts = [doubt for doubt in source.doubts if doubt.field != "timestampFormat"]
    patterns = fitting_patterns([text for _, text in times])
    if len(patterns) == 1:
        source.notes.append(f"times are read as {patterns[0]}.")
        return {"timestampFormat": patterns[0]}
    record, text = times[0]
    if not (choices := patterns or fitting_patterns([text])):
        return {}
    cause = (
        "is ambiguous, as the order of day, month and year does not show"
        if patterns
        else "is followed by times that cannot be read in the same way"
    )
    message = f'{source.unit} {record.line}: the time "{text}" {cause}.'
    source.doubts.append(Doubt("timestampFormat", message, choices))
    return {}


def _times(sample: list[Record], name: str | None) -> Iterator[tuple[Record, str]]:
    try:
        keys = parse_name(name or "")
    except BadInput:
        return
    for record in sample:
        for text in _texts_at(decode(record.json), keys):
            yield record, text.strip()


def _texts_at(value: object, keys: tuple[Key, ...]) -> Iterator[str]:
    if not keys:
        if isinstance(value, str | int):
            yield str(value)
    elif isinstance(value, list):
        for element in value:
            if isinstance(element, dict):
                yield from _texts_at(element, keys)
    elif isinstance(value, dict):
        for inner in value.values() if keys[0] is STAR else [value.get(keys[0])]:
            yield from _texts_at(inner, keys[1:])
