"""Works out how each event must be sent to arrive in another network as it is stored here.

For most, the network's mapping does it. One that came with `sensor`, or under a rule or another
mapping, or whose temperature was corrected, needs a recipe of its own. Each is tried out before it
is trusted.
"""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice, product
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from cql.rows import Mapping, Unit
from graph.clients.archive.layout import PROBE_COLUMN
from graph.clients.archive.rebuilding import Event, Rebuilder
from resolvers.base.units import to_celsius
from resolvers.errors import RequestError
from resolvers.flattening import flatten
from resolvers.flattening.names import spell_key
from resolvers.flattening.results import Event as StoredEvent
from resolvers.flattening.rules import Rules, plan_of, routes_for
from resolvers.flattening.values import as_number, scaled

_GUESSES = 20
# Of a mapping that has changed since, or that a call gave.
_SCALES = (1.0, 0.1, 0.01, 0.001, 0.0625, 0.5)
_PLAIN = Mapping(id_properties=(), temperature_property=None)
# The events are stored already, so none is too far ahead.
_END_OF_TIME = 2**62


class Recipe(NamedTuple):
    names_sensor: bool
    mapping: Mapping


class Recipes:
    def __init__(self, mapping: Mapping, rules: Rules, rebuilder: Rebuilder) -> None:
        self._mapping = mapping
        self._rules = tuple(rule for rule in rules if not rule.skip)
        self._rebuilder = rebuilder
        # By the mapping that it was derived from.
        self._recent: dict[Mapping, Recipe] = {}
        # Events for which nothing was found.
        self.inexact = 0

    def for_instant(self, events: list[Event], celsius: float | None) -> list[Recipe]:
        """For a sensor's events at one time: one gives its temperature, and none gives another."""
        found = [self._find(event, {celsius, None}, self._usual) for event in events]
        if celsius is not None and not any(each and each[1] is not None for each in found):
            for index, event in enumerate(events):
                if giver := self._find(event, {celsius}, partial(self._giving, celsius)):
                    found[index] = giver
                    break
            else:
                self.inexact += None not in found
        self.inexact += found.count(None)
        return [each[0] if each else Recipe(True, _PLAIN) for each in found]

    def for_event(self, event: Event) -> Recipe:
        """Where its temperature is not known, and so is left to the mapping."""
        found = self._find(event, None, self._as_mapped)
        return found[0] if found else Recipe(True, self._bases(event)[0])

    def _bases(self, event: Event) -> list[Mapping]:
        """The mappings that may have read the event, likeliest first. None gives a second event."""
        mappings = [self._mapping]
        if self._rules:
            message, _ = self._rebuilder.rebuild(event.timestamp, event.columns, _PLAIN)
            plan = plan_of(message, routes_for(self._mapping, self._rules, False))
            mappings = [
                *([plan.mapping] if plan else []),
                *(r.mapping for r in self._rules),
                *mappings,
            ]
        probe = event.columns.get(PROBE_COLUMN)
        if probe is None:
            # Its probes' copies have rows of their own.
            return list(dict.fromkeys(replace(mapping, probes=()) for mapping in mappings))
        knowing = [each for each in mappings if any(known.name == probe for known in each.probes)]
        # To any other mapping, a copy would give its device's reading.
        return knowing or [replace(mappings[0], temperature_property=None, probes=())]

    def _find(
        self,
        event: Event,
        allowed: Collection[float | None] | None,
        candidates: Callable[[Event, Mapping], Iterator[Recipe]],
    ) -> tuple[Recipe, float | None] | None:
        for base in [*self._bases(event), _PLAIN]:
            for recipe in candidates(event, base):
                again = self._sent(event, recipe)
                if again and (allowed is None or again.celsius in allowed):
                    if recipe.mapping.temperature_property or not base.temperature_property:
                        self._recent[base] = recipe
                    return recipe, again.celsius
        return None

    def _sent(self, event: Event, recipe: Recipe) -> StoredEvent | None:
        """What the recipe gives, if that is the event."""
        message, mapping = self._rebuilder.rebuild(event.timestamp, event.columns, recipe.mapping)
        sensor = event.sensor_name if recipe.names_sensor else None
        try:
            found = flatten(message, mapping, sensor=sensor, received_at=0, now=_END_OF_TIME).events
        except RequestError:
            return None
        is_same = len(found) == 1 and found[0].sensor == event.sensor_name
        return found[0] if is_same and msgspec.json.decode(found[0].cell) == event.columns else None

    def _as_mapped(self, event: Event, base: Mapping) -> Iterator[Recipe]:
        if base in self._recent:
            yield self._recent[base]
        yield from self._identifying(event, base)

    def _usual(self, event: Event, base: Mapping) -> Iterator[Recipe]:
        yield from self._as_mapped(event, base)
        yield from self._identifying(event, replace(base, temperature_property=None))
        # The temperature's path may be what unrolls a `*`, also where it gives no reading.
        yield from self._identifying(
            event, replace(base, min_temperature=1e300, max_temperature=None)
        )

    def _giving(self, celsius: float, event: Event, base: Mapping) -> Iterator[Recipe]:
        unbounded = replace(base, min_temperature=None, max_temperature=None, probes=())
        yield from self._identifying(event, base)
        sources = (
            replace(unbounded, temperature_property=path, unit=unit, scale=scale)
            for scale in dict.fromkeys([base.scale, self._mapping.scale, *_SCALES])
            for column, value in event.columns.items()
            for path, number in _numbers(self._rebuilder.name_of(column), value)
            for unit in Unit
            if to_celsius(scaled(number, scale), unit) == celsius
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
