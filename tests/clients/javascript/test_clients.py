"""Real JavaScript clients. Their code is the TypeScript of docs/frontends.md."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import missing
from tests.support.server import environment

pytestmark = [pytest.mark.one_engine, pytest.mark.program]

HERE = Path(__file__).parent
MANUAL = HERE.parents[2] / "docs" / "frontends.md"


def run(folder, *command, seconds=90, **settings):
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment(**settings),
        capture_output=True,
        text=True,
        timeout=seconds,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(demo, tmp_path_factory):
    """The manual's app: installed, given types from a running server, and compiled strictly."""
    if not shutil.which("npm"):
        missing("the JavaScript clients need Node.js 20 or later, with npm")
    folder = tmp_path_factory.mktemp("clients")
    (folder / "src").mkdir()
    for name in ["package.json", "package-lock.json", "tsconfig.json"]:
        shutil.copy(HERE / name, folder)
    shutil.copy(HERE / "drive.ts", folder / "src")
    for code, name in re.findall(r"```ts\n(// (\S+)\n.*?)```", MANUAL.read_text(), re.DOTALL):
        (folder / name).write_text(code)
    quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    run(folder, "npm", "ci", *quietly, seconds=600)
    run(folder, "node_modules/.bin/graphql-codegen", url=demo.url)
    run(folder, "node_modules/.bin/tsc", seconds=300)
    yield folder
    shutil.rmtree(folder / "node_modules")


@pytest.fixture
def drive(project, server):
    def scenario(*arguments):
        command = ["node", "built/src/drive.js", *arguments]
        return json.loads(run(project, *command, url=server.url, key=server.key))

    return scenario


def test_every_audit_of_graphql_over_http_passes(drive):
    audits = drive("audits")

    assert [audit for audit in audits if audit["failure"]] == []
    assert len(audits) == 61


def test_apollo_pages_through_sensors(drive, api):
    network = api.create_network()
    sensors = [[f"s{n:02}", n] for n in range(25)]
    at = "2025-03-01T10:00:00Z"
    api.ingest(network, [{"id": name, "timestamp": at, "temperature": n} for name, n in sensors])

    assert drive("pages", network) == [sensors[:10], sensors[10:20], sensors[20:]]


def test_apollo_gets_live_readings_and_resumes_after_a_break(drive, api):
    assert drive("websocket", api.create_network()) == {"seen": [1, 2, 3], "connections": 2}


def test_apollo_watches_different_fields_of_one_reading_and_follows_the_newest(drive, api):
    assert drive("watching", api.create_network()) == {
        "before": {"requests": 2, "value": 33.8, "time": "2025-03-01T10:00:01.000Z"},
        "after": {"value": 35.6, "time": "2025-03-01T10:00:02.000Z"},
        "warnings": [],
    }


def test_graphql_sse_gets_what_came_while_it_was_away(drive, api):
    assert drive("events", api.create_network()) == [1, 2]
