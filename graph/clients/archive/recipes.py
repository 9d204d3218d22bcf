"""Works out how each event must be sent to arrive in another network as it is stored here.

For most, the network's mapping does it. One that came with `sensor`, or under another mapping, or
whose temperature was corrected, needs a recipe of its own. Each is tried out before it is trusted.
"""

from collections.abc import Collection, Iterator
from itertools import chain, islice, product
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from cql.rows import Mapping, Unit
from graph.clients.archive.rebuilding import Event, Rebuilder
from resolvers.base.units import to_celsius
from resolvers.errors import RequestError
from resolvers.flattening import flatten
from resolvers.flattening.names import spell_key
from resolvers.flattening.values import as_number

_GUESSES = 20
# The events are stored already, so none is too far ahead.
_END_OF_TIME = 2**62


class Recipe(NamedTuple):
    names_sensor: bool
    mapping: Mapping


class Recipes:
    def __init__(self, mapping: Mapping, rebuilder: Rebuilder) -> None:
        self._mapping = mapping
        self._rebuilder = rebuilder
        self._recent = Recipe(False, mapping)
        # Events for which nothing was found.
        self.inexact = 0

    def for_instant(self, events: list[Event], celsius: float | None) -> list[Recipe]:
        """For a sensor's events at one time: one gives its temperature, and none gives another."""
        found = [self._find(event, {celsius, None}, self._usual(event)) for event in events]
        if celsius is not None and not any(each and each[1] is not None for each in found):
            for index, event in enumerate(events):
                if giver := self._find(event, {celsius}, self._giving(event, celsius)):
                    found[index] = giver
                    break
            else:
                self.inexact += None not in found
        self.inexact += found.count(None)
        return [each[0] if each else Recipe(True, self._mapping) for each in found]

    def for_event(self, event: Event) -> Recipe:
        """Where its temperature is not known, and so is left to the mapping."""
        found = self._find(
            event, None, chain([self._recent], self._identifying(event, self._mapping))
        )
        return found[0] if found else Recipe(True, self._mapping)

    def _find(
        self, event: Event, allowed: Collection[float | None] | None, candidates: Iterator[Recipe]
    ) -> tuple[Recipe, float | None] | None:
        for recipe in candidates:
            message, mapping = self._rebuilder.rebuild(
                event.timestamp, event.columns, recipe.mapping
            )
            sensor = event.sensor_name if recipe.names_sensor else None
            try:
                result = flatten(message, mapping, sensor=sensor, received_at=0, now=_END_OF_TIME)
            except RequestError:
                continue
            if len(result.events) != 1:
                continue
            (again,) = result.events
            if (
                again.sensor == event.sensor_name
                and (allowed is None or again.celsius in allowed)
                and msgspec.json.decode(again.cell) == event.columns
            ):
                if mapping.temperature_property or not self._mapping.temperature_property:
                    self._recent = recipe
                return recipe, again.celsius
        return None

    def _usual(self, event: Event) -> Iterator[Recipe]:
        yield self._recent
        yield from self._identifying(event, self._mapping)
        yield from self._identifying(event, replace(self._mapping, temperature_property=None))
        # The temperature's path may be what unrolls a `*`, also where it gives no reading.
        yield from self._identifying(
            event, replace(self._mapping, min_temperature=1e300, max_temperature=None)
        )

    def _giving(self, event: Event, celsius: float) -> Iterator[Recipe]:
        unbounded = replace(self._mapping, min_temperature=None, max_temperature=None)
        yield from self._identifying(event, self._mapping)
        sources = (
            replace(unbounded, temperature_property=path, unit=unit)
            for column, value in event.columns.items()
            for path, number in _numbers(self._rebuilder.name_of(column), value)
            for unit in Unit
            if to_celsius(number, unit) == celsius
        )
        for mapping in islice(sources, _GUESSES):
            yield from self._identifying(event, mapping)

    def _identifying(self, event: Event, mapping: Mapping) -> Iterator[Recipe]:
        yield Recipe(False, mapping)
        yield Recipe(True, mapping)
        # An ID is only a string, where `sensor` would give "42" a `_double` twin.
        name = event.sensor_name
        for parts in ([name], [unquote(part) for part in name.split("/")]):
            holders = [self._holders(event, part) for part in parts]
            for names in islice(product(*holders), _GUESSES):
                yield Recipe(False, replace(mapping, id_properties=names))

    def _holders(self, event: Event, text: str) -> list[str]:
        return [
            self._rebuilder.name_of(column)
            for column, value in event.columns.items()
            if value == text and column.endswith("_string")
        ]


def _numbers(path: str, value: Any) -> Iterator[tuple[str, float]]:
    """Each number in a column's value, with the path by which a mapping picks it."""
    if isinstance(value, list):
        for index, element in enumerate(value):
            yield from _numbers(f"{path}[{index}]", element)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from _numbers(f"{path}.{spell_key(key)}", member)
    elif (number := as_number(value)) is not None:
        yield path, number
