"""A mapping, between the API's spelling and the flattener's."""

import re
from typing import Any

import msgspec

from cql.rows import Mapping


def read_mapping(fields: dict[str, Any]) -> Mapping:
    """Raises msgspec.ValidationError."""
    named = {re.sub("[A-Z]", r"_\g<0>", field).lower(): value for field, value in fields.items()}
    return msgspec.convert(named, Mapping)


def mapping_input(mapping: Mapping) -> dict[str, Any]:
    return {
        re.sub("_(.)", lambda letter: letter[1].upper(), field): value
        for field, value in msgspec.to_builtins(mapping).items()
    }


def differences(mapping: Mapping, usual: Mapping) -> dict[str, Any]:
    """What to lay over `usual` to get `mapping`."""
    known = mapping_input(usual)
    return {
        field: value for field, value in mapping_input(mapping).items() if value != known[field]
    }
