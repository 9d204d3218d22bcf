"""What a file's first messages leave open, settled or refused before anything is stored."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC

import click

from graph.clients.importing.json_source import decode
from graph.clients.importing.network import Network
from graph.clients.importing.records import MappingFields, Record, Source
from graph.clients.importing.report import say
from resolvers.errors import BadInput
from resolvers.flattening.names import STAR, Key, parse_name
from resolvers.flattening.patterns import fitting_patterns, patterns_like
from resolvers.flattening.suggesting.signs import says_temperature, unit_in
from resolvers.flattening.times import parse_date_and_time, read_time

_SPREADSHEET_DAY = re.compile(r"[34]\d{4}([.,]\d+)?")


def check_unit(source: Source, mapping: MappingFields, network: Network) -> None:
    """A property's name may give its unit away."""
    name = mapping.get("temperatureProperty") or ""
    named = unit_in(name) if says_temperature(name) else None
    unit = network.unit(mapping)
    if named and named.value != unit and "unit" not in mapping and network.mapping is not None:
        raise click.ClickException(
            f'{source.name}: "{name}" looks like {named.value.title()}, and the mapping says '
            f"{unit.title()}. Give --unit {named.value.lower()} or --unit {unit.lower()}."
        )


def time_format(
    source: Source, sample: list[Record], network: Network, overlay: MappingFields
) -> MappingFields:
    """The timestampFormat that the times need, if they allow only one."""
    mapping = (network.mapping or {}) | overlay
    times = list(_times(sample, source.timestamp_property or mapping.get("timestampProperty")))
    found: MappingFields = {}
    if times and all(_SPREADSHEET_DAY.fullmatch(text) for _, text in times):
        say(
            f'{source.name}: times such as "{times[0][1]}" look like a spreadsheet\'s day numbers. '
            "Format that column as a date and time, and save it again."
        )
    if not mapping.get("timestampFormat"):
        layouts = defaultdict(list)
        for record, text in times:
            if read_time(text, UTC, None)[0] is None and (patterns := patterns_like(text)):
                layouts[patterns[0]].append((record, text))
        unread = max(layouts.values(), key=len, default=[])
        # The key may be blind to a format that the network has.
        if len(unread) * 2 >= len(times) > 0 and _is_refused(unread[0][0], network, overlay):
            found = _only_pattern(source, unread)
    if times and mapping.get("timeZone") == "UTC" and "timeZone" not in overlay:
        moment = parse_date_and_time(times[0][1])
        pattern = (mapping | found).get("timestampFormat")
        if not re.search("%[zZ]", pattern) if pattern else moment and not moment.tzinfo:
            say(f"{source.name}: times without an offset are read as UTC; see --time-zone.")
    return found


def _is_refused(record: Record, network: Network, overlay: MappingFields) -> bool:
    rejections = network.preview([record], overlay)["rejections"]
    return any(problem["code"] == "BAD_TIMESTAMP" for problem in rejections)


def _only_pattern(source: Source, times: list[tuple[Record, str]]) -> MappingFields:
    patterns = fitting_patterns([text for _, text in times])
    if len(patterns) == 1:
        say(f"{source.name}: times are read as {patterns[0]}.")
        return {"timestampFormat": patterns[0]}
    record, text = times[0]
    if not (choices := patterns or fitting_patterns([text])):
        return {}
    flags = " or ".join(f"--timestamp-format '{pattern}'" for pattern in choices)
    cause = (
        "is ambiguous, as the order of day, month and year does not show"
        if patterns
        else "is followed by times that cannot be read in the same way"
    )
    raise click.ClickException(
        f'{source.name}, {source.unit} {record.line}: the time "{text}" {cause}. Give {flags}.'
    )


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
