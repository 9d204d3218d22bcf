"""A table's rows as messages: an ID keeps its text, a number is a number, and NA is absent."""

import re
from collections.abc import Iterator
from contextlib import suppress

import click
import msgspec

from graph.clients.importing.files import TextFile
from graph.clients.importing.numbers import ABSENT, AmbiguousNumber, decimal_marks, read_number
from graph.clients.importing.records import MappingFields, Options, Record, Source, Unreadable
from graph.clients.importing.report import FLAGS
from graph.clients.importing.tables import Row, Table
from resolvers.errors import BadInput
from resolvers.flattening.names import parse_name, spell_key

_NUMBERS = ("temperatureProperty", "latitudeProperty", "longitudeProperty")
_PROPERTIES = ("idProperties", "timestampProperty", *_NUMBERS)
_BOOLEANS = {"true": True, "false": False}
_YEAR_FIRST = re.compile(
    r"(\d{4})([-/.])(\d\d?)\2(\d\d?)(?:[ T]+(\d\d?)(:\d\d[\d:.,]*(?: ?(?:Z|UTC|[-+][\d:]+))?))?"
)


def csv_source(file: TextFile, options: Options) -> Source:
    mapped = [title for field in _PROPERTIES for title in _titles(options.mapping, field)]
    table = Table(file, [*mapped, *options.time_parts], options.dialect.delimiter)
    columns = _Columns(table, options)
    return Source(
        file.name,
        _records(file.name, table, columns, options),
        file.progress,
        mapping=columns.mapping,
        timestamp_property=spell_key(columns.names[columns.time[0]]) if columns.time else None,
        fault=columns.fault(),
    )


def _titles(mapping: MappingFields, field: str) -> list[str]:
    """`['Temp [C]']` and `Temp [C]` both mean the column of that title."""
    value = mapping.get(field)
    titles = []
    for name in [value] if isinstance(value, str) else value or []:
        with suppress(BadInput):
            first, *others = parse_name(name)
            name = first if isinstance(first, str) and not others else name
        titles.append(name)
    return titles


class _Columns:
    """Finds the mapping's columns, and spells them as it does whatever their case in the file."""

    def __init__(self, table: Table, options: Options) -> None:
        self._table = table
        self._faults: list[str] = []
        self.names = list(table.names)
        self.mapping: MappingFields = {}
        found = {field: self._find(field, options) for field in _PROPERTIES}
        if options.probe and not self._faults:
            probed = options.probe(self.names, options.flags | self.mapping)
            for field in probed:
                found[field] = [self.names.index(title) for title in _titles(probed, field)]
        self.ids = found["idProperties"]
        self.numbers = [at for field in _NUMBERS for at in found[field]]
        self.time = found["timestampProperty"]
        self.time += [at for t in options.time_parts for at in self._one(t, "--timestamp", True)]

    def _find(self, field: str, options: Options) -> list[int]:
        is_needed = field in options.flags or field == "idProperties"
        if field == "timestampProperty" and not options.mapping.get("arrivalTimeFallback"):
            is_needed = True
        titles = _titles(options.mapping, field)
        found = []
        for title in titles:
            for at in self._one(title, FLAGS[field], is_needed):
                self.names[at] = title
                found.append(at)
        if found:
            names = [title if title == "*" else spell_key(title) for title in titles]
            self.mapping[field] = names if field == "idProperties" else names[0]
        return found

    def _one(self, title: str, flag: str, is_needed: bool) -> list[int]:
        found = self._table.find(title)
        if len(found) > 1:
            self._faults.append(f'more than one column "{title}" ({flag})')
        # A * or a pick is for the server to work out.
        elif not found and is_needed and not re.fullmatch(r"\*|\[.*=.*\].*", title):
            self._faults.append(f'no column "{title}" ({flag})')
        return found[:1]

    def fault(self) -> str | None:
        if not self._faults:
            return None
        return (
            f"has {' and '.join(self._faults)}. Its columns: {', '.join(self._table.names[:50])}."
        )


def _records(
    name: str, table: Table, columns: _Columns, options: Options
) -> Iterator[Record | Unreadable]:
    marks = decimal_marks(table, columns.numbers, columns.ids + columns.time)
    # Sent as null when empty, so that a rejection says so and does not suspect the mapping.
    needed = [columns.names[at] for at in columns.ids + columns.time[:1]]
    rewrites_times = not options.mapping.get("timestampFormat")

    def value(row: Row, at: int) -> object:
        cell = row.cells[at]
        try:
            number = read_number(cell, options.dialect.decimal or marks[at])
        except AmbiguousNumber:
            if at in columns.numbers:
                raise _ambiguous_number(name, row.line, cell) from None
            return cell
        return _BOOLEANS.get(cell.lower(), cell) if number is None else number

    for row in table.rows:
        if isinstance(row, Unreadable):
            yield row
            continue
        message: dict[str, object] = dict.fromkeys(needed)
        for at, cell in enumerate(row.cells):
            if at in columns.ids:
                if cell not in ("", "NA"):
                    message[columns.names[at]] = cell
            elif cell not in ABSENT and at not in columns.time:
                message[columns.names[at]] = value(row, at)
        parts = [row.cells[at] for at in columns.time if at < len(row.cells)]
        if len(parts) == len(columns.time) > 0 and ABSENT.isdisjoint(parts):
            time = " ".join(parts)
            message[columns.names[columns.time[0]]] = _as_iso(time) if rewrites_times else time
        yield Record(row.line, msgspec.json.encode(message).decode())


def _as_iso(time: str) -> str:
    """`2013/1/31 6:00` can be read in one way only. A spreadsheet may drop the time at midnight."""
    if not (match := _YEAR_FIRST.fullmatch(time)):
        return time
    year, _, month, day, hour, rest = match.groups()
    return f"{year}-{month:0>2}-{day:0>2}" + (f"T{hour:0>2}{rest}" if hour else "")


def _ambiguous_number(name: str, line: int, cell: str) -> click.ClickException:
    return click.ClickException(
        f'{name}, line {line}: "{cell}" is ambiguous, as its comma may mark decimals or thousands. '
        "Give the decimal mark: --decimal , or --decimal ."
    )
