"""Spreadsheets."""

from datetime import date, datetime, time

import openpyxl
import pytest

from tests.support.importing import all_readings, new_name, run_command

pytestmark = pytest.mark.one_engine

TEN = datetime.fromisoformat("2025-03-04T10:00")
ELEVEN = datetime.fromisoformat("2025-03-04T11:00")
DATA = [["Time", "Temp (°C)"], [TEN, 5], [ELEVEN, 0.1 + 0.2]]
READINGS = [("a", "2025-03-04T10:00:00.000Z", 5), ("a", "2025-03-04T11:00:00.000Z", 0.3)]

BOOKS = {
    "plain": {"Sheet": DATA},
    "title-margin-and-totals": {
        "Log": [["Cold room"], [], *([None, *row] for row in DATA), [None, "Average", 2.65]]
    },
    "date-beside-time": {
        "Log": [
            ["Date", "Time", "Temp (°C)"],
            [date(2025, 3, 4), time(10), 5],
            [date(2025, 3, 4), time(11), 0.3],
        ]
    },
    "unit-on-another-sheet": {
        "Summary": [["Serial number", 4711], ["Temperature unit", "°F"], ["Started", TEN]],
        "Data": [["No.", "Time", "Temperature"], [1, TEN, 41], [2, ELEVEN, 32.54]],
        "Empty": [],
    },
}


@pytest.fixture
def load(server, tmp_path):
    def load(sheets, network, *flags):
        book = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(path := tmp_path / "log.xlsx")
        command = ["import", path, "--network", network, "--region", "r", "--sensor", "a"]
        return run_command(server, *command, *flags)

    return load


@pytest.mark.parametrize("sheets", BOOKS.values(), ids=BOOKS)
def test_the_sheet_with_the_data_is_read(api, load, sheets):
    done = load(sheets, network := new_name())
    assert (done.exit_code, all_readings(api, network)) == (0, READINGS), done.output


def test_of_several_sheets_with_data_the_flag_picks(api, load):
    sheets = {"Cold room": DATA, "Hall": [DATA[0], [TEN, 19]]}
    stopped = load(sheets, network := new_name())
    assert (stopped.exit_code, api.network(network, "name")) == (1, None)
    assert "--sheet 'Cold room' --sheet Hall" in stopped.stderr
    assert "Its sheets: Cold room, Hall" in load(sheets, network, "--sheet", "Attic").stderr
    assert load(sheets, network, "--sheet", "Cold room").exit_code == 0
    assert all_readings(api, network) == READINGS


def test_a_rejected_row_is_named_by_its_number_in_the_sheet(load):
    done = load({"Log": [[], [], *DATA, ["soon", 4]]}, new_name())
    assert "1 BAD_TIMESTAMP" in done.stderr
    assert "line 6:" in done.stderr


def test_a_damaged_spreadsheet_gets_a_message(server, api, tmp_path):
    (path := tmp_path / "cut.xlsx").write_bytes(b"PK\x03\x04 and no more")
    done = run_command(server, "import", path, "--network", api.create_network())
    assert (done.exit_code, "as a spreadsheet" in done.stderr) == (1, True)
