"""The command: what goes where, and that nothing is in place until all of it is."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from graph.clients.api import Client
from graph.clients.archive import layout
from graph.clients.archive.layout import CELSIUS, SENSOR, TIMESTAMP
from graph.clients.archive.mappings import read_mapping
from graph.clients.exporting.parquet import Instants, ParquetExport
from graph.clients.exporting.source import Source
from graph.clients.exporting.spool import Row, Spool
from graph.clients.exporting.text import write_csv, write_json_lines

_FOLDER = "/"
_SUFFIXES = (".csv", ".jsonl", ".parquet")


def _time(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("write it like 2025-03-09 or 2025-03-09T10:00+01:00.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)


@click.command()
@click.option("--network", required=True, metavar="NAME")
@click.option(
    "--output",
    required=True,
    metavar="PATH",
    help="A .csv, .jsonl or .parquet file, or a folder of Parquet files if it ends in /.",
)
@click.option("--sensor", "sensors", multiple=True, metavar="NAME", help="Only this; may repeat.")
@click.option("--from", "start", callback=_time, metavar="TIME", help="Included. UTC by default.")
@click.option("--to", "end", callback=_time, metavar="TIME", help="Excluded. UTC by default.")
@click.option("--events", is_flag=True, help="All columns, not temperatures. Parquet always has.")
def export(
    network: str,
    output: str,
    sensors: tuple[str, ...],
    start: datetime | None,
    end: datetime | None,
    events: bool,
) -> None:
    """Write a network's temperatures or events to a file, from ISOTHERM_URL with ISOTHERM_KEY."""
    if start and end and start > end:
        raise click.UsageError("--from is later than --to.")
    kind, target = _destination(output)
    is_parquet = kind in (".parquet", _FOLDER)
    if is_parquet:
        layout.load_pyarrow()
    noun = "events" if events or is_parquet else "temperatures"

    with Client() as client:
        source = Source(client, network, start, end)
        description = source.describe()
        total = len(set(sensors)) or description["sensorCount"]
        with _staging(target, kind == _FOLDER) as staged, _progress(noun) as progress:
            walk = _Walk(source, dict.fromkeys(sensors) or source.sensors(), progress, total)
            inexact = 0
            if is_parquet:
                mapping = read_mapping(description["mapping"])
                parquet = ParquetExport(mapping, source.full_names(), staged.parent)
                write = parquet.write_folder if kind == _FOLDER else parquet.write_file
                write(staged, walk.instants())
                inexact = parquet.recipes.inexact
            elif kind == ".jsonl":
                write_json_lines(staged, walk.events() if events else walk.temperatures())
            elif events:
                _write_events_csv(staged, walk.events())
            else:
                write_csv(staged, [SENSOR, TIMESTAMP, CELSIUS], walk.temperatures())

    click.echo(f"Exported {walk.rows:,} {noun} to {output}.")
    if inexact:
        click.echo(
            f"Warning: importing this would change a column or the temperature of {inexact:,} "
            "events, which were sent under another mapping than the network's present one.",
            err=True,
        )


def _destination(output: str) -> tuple[str, Path]:
    if output.endswith(("/", os.sep)):
        target = Path(output, layout.VERSION_FOLDER)
        if target.exists():
            raise click.ClickException(f"{target} exists already. Remove it, or export elsewhere.")
        return _FOLDER, target
    target = Path(output)
    if target.suffix.lower() not in _SUFFIXES:
        raise click.UsageError(f"--output must end in {', '.join(_SUFFIXES)} or /.")
    if target.is_dir():
        raise click.UsageError(f"{output} is a folder. End it in / to export into it.")
    return target.suffix.lower(), target


@contextmanager
def _staging(target: Path, is_folder: bool) -> Iterator[Path]:
    """A path in a scratch folder, which becomes the target in one step if all goes well."""
    # Leave by an exception, as Ctrl-C does, so that the scratch folder goes too.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if is_folder:
            target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".partial", ".isotherm-export-", target.parent) as scratch:
            staged = Path(scratch, "output.partial")
            yield staged
            staged.replace(target)
    except OSError as error:
        raise click.ClickException(f"Cannot write {target}: {error.strerror or error}.") from None
    finally:
        signal.signal(signal.SIGTERM, previous)


def _progress(noun: str) -> Progress:
    console = Console(stderr=True)
    return Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn(f"sensors, {{task.fields[rows]:,}} {noun}"),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )


class _Walk:
    """Goes through the sensors in turn, each oldest first, and shows how far it has come."""

    def __init__(
        self, source: Source, sensors: Iterable[str], progress: Progress, total: int
    ) -> None:
        self._source = source
        self._progress = progress
        self._task = progress.add_task("", total=total, rows=0)
        self._sensors = sensors
        self.rows = 0

    def temperatures(self) -> Iterator[Row]:
        for sensor in self._each_sensor():
            for page in self._source.temperatures(sensor):
                for node in page:
                    yield {SENSOR: sensor, TIMESTAMP: node["timestamp"], CELSIUS: node["value"]}
                self._count(len(page))

    def events(self) -> Iterator[Row]:
        for sensor in self._each_sensor():
            for page in self._source.events(sensor):
                for event in page:
                    yield {SENSOR: sensor, TIMESTAMP: event.timestamp, **event.columns}
                self._count(len(page))

    def instants(self) -> Instants:
        for sensor in self._each_sensor():
            for events, celsius in self._source.instants(sensor):
                yield events, celsius
                self._count(len(events))

    def _each_sensor(self) -> Iterator[str]:
        for sensor in self._sensors:
            yield sensor
            self._progress.advance(self._task)

    def _count(self, rows: int) -> None:
        self.rows += rows
        self._progress.update(self._task, rows=self.rows)


def _write_events_csv(path: Path, rows: Iterable[Row]) -> None:
    spool = Spool(path.with_name("rows"))
    spool.extend(rows)
    header = [SENSOR, TIMESTAMP, *sorted(spool.columns - {SENSOR, TIMESTAMP})]
    write_csv(path, header, chain.from_iterable(spool.batches()))
