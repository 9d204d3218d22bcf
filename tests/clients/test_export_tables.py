"""What an export costs in requests, its plain tables, and standard output."""

import csv
import io
import json

import pyarrow.parquet as pq
import pytest

from graph.clients.api import Client
from tests.support.importing import run_command
from tests.support.series import MINUTE, ms, network_with

START = ms("2025-03-01T00:00Z")


@pytest.fixture
def requests(monkeypatch):
    sent, query = [], Client.query

    def counting(client, document, **variables):
        sent.append(document)
        return query(client, document, **variables)

    monkeypatch.setattr(Client, "query", counting)
    return sent


@pytest.fixture(scope="module")
def many_sensors(api):
    """One of them has more readings than a request for many sensors takes."""
    readings = [(f"s{number:03}", START, number) for number in range(120)]
    return network_with(api, readings + [("s060", START + n * MINUTE, 60) for n in range(1, 1100)])


@pytest.mark.parametrize("flags", [["a.csv"], ["a.jsonl", "--events"], ["a.parquet"]], ids=" ".join)
def test_many_sensors_go_to_a_request(server, many_sensors, tmp_path, requests, flags):
    output = tmp_path / flags[0]
    done = run_command(server, "export", "--network", many_sensors, "--output", output, *flags[1:])

    assert "Exported 1,219 " in done.stdout
    assert len(requests) < 15
    if output.suffix == ".csv":
        values = [float(row["celsius"]) for row in csv.DictReader(output.read_text().splitlines())]
        assert values == sorted([*range(120), *[60] * 1099])


@pytest.fixture(scope="module")
def mixed(api):
    network = api.create_network(unit="FAHRENHEIT")
    values = [
        {"temperature": 41, "visib": 10, "code": 7, "level": "1.50", "sensor": "x"},
        {"temperature": 50.0, "visib": 2.5, "code": "1.10", "level": 2},
        {"visib": 10, "code": "off", "list": [1]},
    ]
    for minute, message in enumerate(values):
        api.ingest(network, message | {"id": "007", "timestamp": START + minute * MINUTE})
    return network


@pytest.mark.one_engine
@pytest.mark.parametrize("output", ["out.parquet", "store/"])
def test_plain_parquet_has_one_column_for_each_property(server, mixed, tmp_path, output):
    run_command(server, "export", "--network", mixed, "--output", f"{tmp_path}/{output}", "--plain")

    [path] = tmp_path.rglob("*.parquet")
    assert pq.ParquetFile(path).read().drop_columns("timestamp").to_pydict() == {
        "sensor": ["007"] * 3,
        "celsius": [5, 10, None],
        "code": ["7", "1.10", "off"],
        "id": ["007"] * 3,
        "level": [1.5, 2, None],
        "list": [None, None, "[1]"],
        "sensor_string": ["x", None, None],
        "temperature": [41, 50, None],
        "visib": [10, 2.5, 10],
    }


@pytest.mark.one_engine
def test_standard_output_holds_the_export_and_nothing_else(server, mixed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def printed(*flags):
        return run_command(server, "export", "--network", mixed, "--output", "-", *flags)

    assert printed().stdout.splitlines() == [
        "sensor,timestamp,celsius",
        "007,2025-03-01T00:00:00.000Z,5.0",
        "007,2025-03-01T00:01:00.000Z,10.0",
    ]
    assert printed().stderr == "Exported 2 temperatures to standard output.\n"
    rows = csv.DictReader(printed("--plain").stdout.splitlines())
    assert [row["visib"] for row in rows] == ["10", "2.5", "10"]
    lines = printed("--plain", "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["visib"] for line in lines] == [10, 2.5, 10]
    assert pq.read_table(io.BytesIO(printed("--format", "parquet").stdout_bytes)).num_rows == 3
    failed = printed("--sensor", "007", "--sensor", "nobody")
    assert (failed.exit_code, failed.stdout, list(tmp_path.iterdir())) == (1, "", [])
