"""Which reader takes a file. A further format is one more branch here."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from graph.clients.importing.csv_source import csv_source
from graph.clients.importing.export_source import export_source, with_first_row
from graph.clients.importing.files import open_text
from graph.clients.importing.json_source import json_source
from graph.clients.importing.parquet_source import is_parquet, parquet_source
from graph.clients.importing.records import Options, Source

# A table may begin with a bracket too, in a title such as [Logger 3].
_JSON_START = re.compile(r"\s*(\{|\[\s*([\[\]{\"\d]|null|$))")
_JSON_NAME = re.compile(r"\.(jsonl?|ndjson)(\.gz)?$", re.IGNORECASE)
_TABLE_NAME = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)


@contextmanager
def open_source(path: str, options: Options) -> Iterator[Source]:
    if is_parquet(path):
        with parquet_source(path, options) as source:
            yield source
        return
    with open_text(path, options.dialect.encoding) as opened:
        file = with_first_row(opened)
        if exported := export_source(file, options):
            yield exported
        elif _JSON_NAME.search(path) or (
            _JSON_START.match(file.head) and not _TABLE_NAME.search(path)
        ):
            yield json_source(file)
        else:
            yield csv_source(file, options)
