"""The tables in a spreadsheet, with each cell as the text that a CSV would hold."""

from collections.abc import Collection, Iterator
from datetime import datetime, time, timedelta
from itertools import islice
from shlex import quote

import click
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from graph.clients.importing.tables.cells import Row, fold
from graph.clients.importing.tables.header import Header, find_header
from graph.clients.importing.tables.table import LINES_TO_FIND_HEADER, Table

_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_spreadsheet(path: str) -> bool:
    """Many programs write delimited text and call it .xls."""
    if not path.lower().endswith(_ENDINGS):
        return False
    try:
        with click.open_file(path, "rb") as file:
            return file.read(4) in _SIGNATURES
    except OSError:
        return False  # reading it as text says why


def sheet_tables(
    path: str, expected: Collection[str], wanted: Collection[str]
) -> Iterator[tuple[str, Table]]:
    """The `wanted` sheets, or else the one that holds the data. Each comes with its full name."""
    name = click.format_filename(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            if absent := set(wanted).difference(sheet.name for sheet in sheets):
                known = ", ".join(sheet.name for sheet in sheets)
                raise click.ClickException(
                    f'{name} has no sheet "{min(absent)}". Its sheets: {known}.'
                )
            heads = {
                sheet.name: list(islice(_rows(book, sheet.name), LINES_TO_FIND_HEADER))
                for sheet in sheets
                if sheet.name in wanted or sheet.visible == SheetVisibleEnum.Visible
            }
            folded = set(map(fold, expected))
            headers = {sheet: find_header(rows, folded) for sheet, rows in heads.items() if rows}
            with_data = _with_data(headers)
            # A sheet of details may state the unit or the zone.
            details = [row for sheet in heads if sheet not in with_data for row in heads[sheet]]
            for sheet in wanted or [_only_sheet(name, with_data or list(headers))]:
                header = headers.get(sheet) or find_header([], folded)
                above = [row for row in heads[sheet] if row.line < header.first_line]
                body = (row for row in _rows(book, sheet) if row.line > header.last_line)
                table = Table(header, above, body, None)
                table.statements += details
                yield f"{name} [{sheet}]" if len(sheets) > 1 else name, table
    except CalamineError as error:
        raise click.ClickException(f"Cannot read {name} as a spreadsheet: {error}.") from None


def _with_data(headers: dict[str, Header]) -> list[str]:
    timed = [sheet for sheet, header in headers.items() if header.time_column is not None]
    titled = [sheet for sheet in timed if headers[sheet].row.cells] or timed
    asides = ("alarm", "event", "summary", "statistic", "audit", "info", "detail")
    return [sheet for sheet in titled if not any(word in fold(sheet) for word in asides)] or titled


def _only_sheet(name: str, sheets: list[str]) -> str:
    if not sheets:
        raise click.ClickException(f"{name} is empty.")
    if len(sheets) > 1:
        flags = " ".join(f"--sheet {quote(sheet)}" for sheet in sheets)
        raise click.ClickException(
            f"{name} has {len(sheets)} sheets with data. Give one or more of {flags}. "
            "If each is another sensor, import each with its own --sensor."
        )
    return sheets[0]


def _rows(book: CalamineWorkbook, name: str) -> Iterator[Row]:
    sheet = book.get_sheet_by_name(name)
    for number, values in enumerate(sheet.iter_rows() if sheet.height else (), start=1):
        cells = list(map(_text, values))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(number, cells)


def _text(value: object) -> str:
    if isinstance(value, float):
        # A spreadsheet shows 15 digits. The rest is the noise of its arithmetic.
        return f"{value:.15g}" if abs(value) < 1e15 else f"{value:.0f}"
    if isinstance(value, timedelta) and timedelta() <= value <= timedelta(days=1):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, datetime | time):
        return value.isoformat()
    return str(value).strip()
