"""Events as TSI's cold store has them: `timestamp`, and a typed column for each flattened name."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from cql.rows import Mapping, PropertyType
from graph.clients.archive import layout
from graph.clients.archive.layout import MAPPING, SENSOR, TIMESTAMP
from graph.clients.archive.mappings import differences, mapping_input
from graph.clients.archive.rebuilding import Event, Rebuilder
from graph.clients.archive.recipes import Recipes
from graph.clients.exporting.spool import Row, Spool
from resolvers.flattening.names import split_column

Instants = Iterable[tuple[list[Event], float | None]]


class ParquetExport:
    def __init__(self, mapping: Mapping, full_names: dict[str, str], scratch: Path) -> None:
        self._arrow = layout.load_pyarrow()
        self._mapping = mapping
        self._full_names = full_names
        self._scratch = scratch
        self.recipes = Recipes(mapping, Rebuilder(full_names))

    def write_file(self, path: Path, instants: Instants) -> None:
        spool = Spool(self._scratch / "rows")
        spool.extend(self._rows(instants))
        self._write(path, spool)

    def write_folder(self, path: Path, instants: Instants) -> None:
        """A file for each UTC month, with that month's columns."""
        spools: dict[str, Spool] = {}
        for month, rows in groupby(self._rows(instants), lambda row: row[TIMESTAMP][:7]):
            if month not in spools:
                spools[month] = Spool(self._scratch / month)
            spools[month].extend(rows)
        (path / layout.TIME_FOLDER).mkdir(parents=True)
        for month, spool in spools.items():
            folder = path / layout.TIME_FOLDER / f"Y={month[:4]}" / f"M={month[5:]}"
            folder.mkdir(parents=True)
            self._write(folder / f"{month}.parquet", spool)

    def _rows(self, instants: Instants) -> Iterator[Row]:
        for events, celsius in instants:
            for event, recipe in zip(
                events, self.recipes.for_instant(events, celsius), strict=True
            ):
                row = {TIMESTAMP: event.timestamp, **event.columns}
                if recipe.names_sensor:
                    row[SENSOR] = event.sensor_name
                if recipe.mapping != self._mapping:
                    row[MAPPING] = differences(recipe.mapping, self._mapping)
                yield row

    def _write(self, path: Path, spool: Spool) -> None:
        arrow = self._arrow
        names = [TIMESTAMP, *sorted(spool.columns - {TIMESTAMP})]
        cut = {name: self._full_names[name] for name in names if name in self._full_names}
        schema = arrow.schema(
            [(name, self._arrow_type(name)) for name in names],
            metadata={
                layout.MAPPING_KEY: msgspec.json.encode(mapping_input(self._mapping)),
                layout.FULL_NAMES_KEY: msgspec.json.encode(cut),
            },
        )
        with arrow.parquet.ParquetWriter(path, schema) as writer:
            for rows in spool.batches():
                arrays = [self._array(name, [row.get(name) for row in rows]) for name in names]
                writer.write_table(arrow.table(arrays, schema=schema))

    def _arrow_type(self, column: str) -> Any:
        arrow = self._arrow
        if column == TIMESTAMP:
            return arrow.timestamp("ms", "UTC")
        match _type_of(column):
            case PropertyType.BOOL:
                return arrow.bool_()
            case PropertyType.DATETIME:
                return arrow.timestamp("us", "UTC")
            case PropertyType.DOUBLE:
                return arrow.float64()
            case PropertyType.LONG:
                return arrow.int64()
        return arrow.string()

    def _array(self, column: str, values: list[Any]) -> Any:
        wanted = self._arrow_type(column)
        if _type_of(column) is PropertyType.DYNAMIC:
            values = [None if value is None else msgspec.json.encode(value) for value in values]
        elif _type_of(column) is PropertyType.DATETIME:
            return self._arrow.array(values, self._arrow.string()).cast(wanted)
        return self._arrow.array(values, wanted)


_OWN_TYPES = {
    TIMESTAMP: PropertyType.DATETIME,
    SENSOR: PropertyType.STRING,
    MAPPING: PropertyType.DYNAMIC,
}


def _type_of(column: str) -> PropertyType:
    return _OWN_TYPES.get(column) or split_column(column)[1]
