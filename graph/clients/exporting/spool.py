"""Rows kept on disk until their columns are known, which CSV and Parquet need before the first."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from resolvers.base import limits

Row = dict[str, Any]

_BATCH_BYTES = 8 * limits.MIB
# A row of a table has a cell for every column, also where it has no value.
_BATCH_CELLS = 2_000_000


class Spool:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.columns: set[str] = set()
        path.touch()

    def extend(self, rows: Iterable[Row]) -> None:
        with self._path.open("ab") as file:
            for row in rows:
                self.columns.update(row)
                file.write(msgspec.json.encode(row) + b"\n")

    def batches(self) -> Iterator[list[Row]]:
        most_rows = max(1, _BATCH_CELLS // max(1, len(self.columns)))
        with self._path.open("rb") as file:
            while lines := file.readlines(_BATCH_BYTES):
                for start in range(0, len(lines), most_rows):
                    yield list(map(msgspec.json.decode, lines[start : start + most_rows]))
