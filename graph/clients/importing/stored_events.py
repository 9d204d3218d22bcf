"""Flattened events, as Parquet files and exports hold them, made messages again."""

from functools import lru_cache
from typing import Any

import click
import msgspec

from cql.rows import Mapping
from graph.clients.archive.mappings import differences, mapping_input, read_mapping
from graph.clients.archive.rebuilding import Rebuilder
from graph.clients.importing.records import MappingFields, Record
from graph.clients.importing.report import in_flags
from resolvers.errors import BadInput
from resolvers.flattening import check_mapping
from resolvers.flattening.names import split_column


def is_flattened(column: str) -> bool:
    try:
        return bool(split_column(column)[0])
    except ValueError:
        return False


def checked(fields: MappingFields, file_name: str) -> Mapping:
    try:
        mapping = read_mapping(fields)
        check_mapping(mapping)
    except (msgspec.ValidationError, BadInput) as error:
        raise click.ClickException(f"{file_name}: {in_flags(str(error))}") from None
    return mapping


class RecordMaker:
    """`usual` is the mapping that the records are sent with, unless they say otherwise."""

    def __init__(self, usual: Mapping, rebuilder: Rebuilder, *, has_rules: bool = False) -> None:
        self._has_rules = has_rules
        self._usual = usual
        self._rebuilder = rebuilder
        self._overlay = lru_cache(maxsize=256)(self._work_out_overlay)

    def record(
        self, line: int, time: str, columns: dict[str, Any], sensor: str | None, mapping: Mapping
    ) -> Record:
        message, mapping = self._rebuilder.rebuild(time, columns, mapping)
        return Record(line, msgspec.json.encode(message).decode(), sensor, self._overlay(mapping))

    def _work_out_overlay(self, mapping: Mapping) -> str:
        if self._has_rules:  # one of them would fill in whatever is left out
            return msgspec.json.encode(mapping_input(mapping)).decode()
        # The time's place is always given, since the key may be blind to the network's mapping.
        time = {"timestampProperty": mapping.timestamp_property, "timestampFormat": None}
        return msgspec.json.encode(differences(mapping, self._usual) | time).decode()
