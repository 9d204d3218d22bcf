"""`isotherm import-sensors`."""

from collections.abc import Iterator
from typing import Any

import click

from graph.cli.dialect_flags import dialect_flags
from graph.clients.api import ApiError, Client
from graph.clients.importing.files import open_text
from graph.clients.importing.numbers import ABSENT, read_number
from graph.clients.importing.records import Source, Unreadable
from graph.clients.importing.report import Tally, count, say
from graph.clients.importing.tables import Row, Table

_PUT = """mutation ($network: String!, $sensors: [SensorInput!]!) {
  putSensors(network: $network, sensors: $sensors) { name }
}"""
_BATCH = 500
_DEGREES = {"latitude": 90, "longitude": 180}

# A row's line, and its SensorInput.
Entry = tuple[int, dict[str, Any]]


@click.command("import-sensors")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--network", required=True, metavar="NAME", help="The sensors' network.")
@click.option("--name", default="name", metavar="COLUMN", help="The name, if not `name`.")
@click.option("--latitude", metavar="COLUMN", help="The latitude, if not `latitude`.")
@click.option("--longitude", metavar="COLUMN", help="The longitude, if not `longitude`.")
@dialect_flags
def import_sensors(
    file: str,
    network: str,
    name: str,
    latitude: str | None,
    longitude: str | None,
    encoding: str,
    delimiter: str | None,
) -> None:
    """Create or update sensors from a table; its other columns become characteristics.

    Exits 1 if a row was rejected. The server and key are ISOTHERM_URL and ISOTHERM_KEY.
    """
    titles = {
        "name": name,
        "latitude": latitude or "latitude",
        "longitude": longitude or "longitude",
    }
    tally = Tally()
    with open_text(file, encoding) as text:
        source = Source(text.name, iter(()))
        table = Table(text, titles.values(), delimiter)
        if not (latitude or longitude or table.find("latitude") or table.find("longitude")):
            say(f"{text.name} gives no locations; --latitude and --longitude name their columns.")
            titles = {"name": name}
        columns = {field: _column(source, table, field, title) for field, title in titles.items()}
        entries = list(_entries(source, table, columns, tally))
    with Client() as client:
        for start in range(0, len(entries), _BATCH):
            _put(client, network, entries[start : start + _BATCH], source, tally)
    tally.print_problems()
    click.echo(f"Imported {count(tally.accepted, 'sensor')}; {tally.rejected:,} rejected.")
    if tally.rejected:
        raise SystemExit(1)


def _column(source: Source, table: Table, field: str, title: str) -> int:
    found = table.find(title)
    if len(found) != 1:
        raise click.ClickException(
            f'{source.name} has {"more than one" if found else "no"} column "{title}" (--{field}). '
            f"Its columns: {', '.join(table.names[:50])}."
        )
    return found[0]


def _entries(
    source: Source, table: Table, columns: dict[str, int], tally: Tally
) -> Iterator[Entry]:
    lines_by_name: dict[str, int] = {}
    for row in table.rows:
        if isinstance(row, Unreadable):
            tally.reject(source, row.line, "UNREADABLE", row.reason)
            continue
        try:
            sensor = _sensor(row, table, columns)
            if (line := lines_by_name.setdefault(sensor["name"], row.line)) != row.line:
                raise ValueError(f'"{sensor["name"]}" is on line {line} already.')
        except ValueError as error:
            tally.reject(source, row.line, "BAD_INPUT", str(error))
        else:
            yield row.line, sensor


def _sensor(row: Row, table: Table, columns: dict[str, int]) -> dict[str, Any]:
    cells = row.cells + [""] * (len(table.names) - len(row.cells))
    sensor: dict[str, Any] = {"name": cells[columns["name"]]}
    if sensor["name"] in ("", "NA"):
        raise ValueError("The row has no name.")
    for field, most in _DEGREES.items():
        if field in columns and (cell := cells[columns[field]]) not in ABSENT:
            # No coordinate is in the thousands, so its one separator is the decimal mark.
            degrees = read_number(cell, "," if "," in cell else ".")
            if degrees is None or abs(degrees) > most:
                raise ValueError(f'The {field} "{cell}" is no number from -{most} to {most}.')
            sensor[field] = degrees
    if ("latitude" in sensor) != ("longitude" in sensor):
        raise ValueError("The row has only one of latitude and longitude.")
    if others := [at for at in range(len(cells)) if at not in columns.values()]:
        sensor["characteristics"] = [
            {"name": table.names[at], "value": cells[at]}
            for at in others
            if cells[at] not in ABSENT
        ]
    return sensor


def _put(client: Client, network: str, entries: list[Entry], source: Source, tally: Tally) -> None:
    """Halves a batch that is refused, so that one bad row does not cost the others."""
    try:
        client.query(_PUT, network=network, sensors=[sensor for _, sensor in entries])
    except ApiError as error:
        if error.code not in ("BAD_INPUT", "LIMIT_EXCEEDED"):
            raise
        if len(entries) == 1:
            tally.reject(source, entries[0][0], error.code, error.message)
        else:
            _put(client, network, entries[: len(entries) // 2], source, tally)
            _put(client, network, entries[len(entries) // 2 :], source, tally)
    else:
        tally.accepted += len(entries)
