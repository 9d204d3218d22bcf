"""The property that a mapping probably meant, when the one that it names is absent."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice

from cql.rows import Mapping
from resolvers.flattening.names import NAME_KEYS, STAR, spell_key
from resolvers.flattening.values import Object, shorten

# Comparing names is slow, and a request may hold 50,000 events of as many shapes.
_NAMES_COMPARED = 200
_SHAPES_COMPARED = 50


class Hints:
    def __init__(self, mapping: Mapping) -> None:
        self._mapping = mapping
        self._known: dict[tuple[str, ...], str] = {}

    def absent(self, wanted: str, event: Object) -> str:
        """A clause that names the property looked for, and the nearest one in the event."""
        shape = (wanted, *islice(_names(event, "", 1), _NAMES_COMPARED))
        if shape not in self._known and len(self._known) < _SHAPES_COMPARED:
            self._known[shape] = self._hint(shorten(wanted), shape[1:])
        return f'"{shorten(wanted)}"{self._known.get(shape, "")}'

    def _hint(self, wanted: str, names: tuple[str, ...]) -> str:
        if wanted in names:
            return " (it is null or empty, or in an array that is not unrolled)"
        mapping = self._mapping
        taken = {*mapping.id_properties, mapping.timestamp_property, mapping.temperature_property}
        candidates = [name for name in names if name not in taken] or names
        if not candidates:
            return ""
        nearest = max(candidates, key=lambda name: _likeness(wanted.lower(), name.lower()))
        return f' (the nearest property is "{nearest}")'


def _names(source: Object, prefix: str, depth: int) -> Iterator[str]:
    for key, value in source.items():
        name = shorten(prefix + spell_key(shorten(key) if isinstance(key, str) else STAR))
        if isinstance(value, list):
            value = next((element for element in value[:10] if isinstance(element, dict)), None)
        if value and isinstance(value, dict) and depth < NAME_KEYS:
            yield from _names(value, name + ".", depth + 1)
        else:
            yield name


def _likeness(wanted: str, name: str) -> float:
    last_keys = wanted.rpartition(".")[2], name.rpartition(".")[2]
    return SequenceMatcher(None, wanted, name).ratio() + SequenceMatcher(None, *last_keys).ratio()
