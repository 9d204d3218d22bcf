"""Delimited text as people save it: any usual delimiter, titles above the header, blank rows."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from msgspec import Struct

from graph.clients.importing.files import TextFile
from graph.clients.importing.records import Unreadable
from resolvers.flattening.values import as_number

_DELIMITERS = ("\t", ";", ",", "|")
_LINES_TO_FIND_HEADER = 200
_ROWS_SAMPLED = 2_000


class Row(Struct, gc=False):
    line: int
    cells: list[str]


def fold(name: str) -> str:
    return " ".join(name.casefold().split())


class Table:
    """`expected` names help to tell the header from what stands above it."""

    def __init__(self, file: TextFile, expected: Collection[str], delimiter: str | None) -> None:
        lines = file.lines()
        head = list(islice(lines, _LINES_TO_FIND_HEADER))
        folded = set(map(fold, expected))
        layouts = {mark: _header(head, mark, folded) for mark in delimiter or _DELIMITERS}
        self.delimiter = max(layouts, key=lambda mark: layouts[mark][0])
        header = layouts[self.delimiter][1]
        self._titles = header.cells
        self.names = _distinct(header.cells)

        from_header = chain(head[header.line - 1 :], lines)
        rows = self._body(islice(_rows(from_header, self.delimiter, header.line), 1, None))
        first_rows = list(islice(rows, _ROWS_SAMPLED))
        self.sample = [row for row in first_rows if isinstance(row, Row)]
        self.rows: Iterator[Row | Unreadable] = chain(first_rows, rows)

    def find(self, name: str) -> list[int]:
        """The columns of that name, or else of that name in another case."""
        exact = [at for at, title in enumerate(self._titles) if title == name]
        return exact or [at for at, title in enumerate(self.names) if fold(title) == fold(name)]

    def _body(self, rows: Iterable[Row | Unreadable]) -> Iterator[Row | Unreadable]:
        width = len(self.names)
        for row in rows:
            if isinstance(row, Unreadable):
                yield row
            elif len(row.cells) > width:
                yield Unreadable(
                    row.line,
                    f"The row has {len(row.cells)} cells and the header {width}. "
                    f"A cell that holds {self.delimiter!r} needs quotes.",
                )
            elif row.cells != self._titles:  # as in files that were joined
                yield row


def _rows(lines: Iterable[str], delimiter: str, first_line: int) -> Iterator[Row | Unreadable]:
    """Without blank rows, padding, or empty cells at the end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = first_line + reader.line_num
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            last = first_line + reader.line_num - 1
            what = "The row is" if last == line else f"Lines {line} to {last} are"
            yield Unreadable(line, f"{what} not CSV ({error}). Look for a stray quote.")
            continue
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(line, cells)


def _header(lines: list[str], delimiter: str, expected: set[str]) -> tuple[tuple[int, ...], Row]:
    """How well the delimiter fits, and the row that is then the header."""
    # Line by line, so that a stray quote in a title swallows nothing.
    rows = [
        row
        for number, line in enumerate(lines, start=1)
        for row in _rows([line], delimiter, number)
        if isinstance(row, Row)
    ] or [Row(1, [])]
    widths = Counter(len(row.cells) for row in rows)
    usual = max(widths, key=lambda width: (width > 1, widths[width], width))

    def merit(row: Row) -> tuple[int, bool]:
        is_like_a_header = len(row.cells) >= usual and all(as_number(c) is None for c in row.cells)
        return len(expected.intersection(map(fold, row.cells))), is_like_a_header

    header = max(rows, key=merit)
    agreeing = widths[len(header.cells)] if len(header.cells) > 1 else 0
    return (*merit(header), agreeing, len(header.cells)), header


def _distinct(titles: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, title in enumerate(titles, start=1):
        name = title or f"column {number}"
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)
