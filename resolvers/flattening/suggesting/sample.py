"""A sample of bounded size, as a list of its plain values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from resolvers.flattening.names import NAME_KEYS
from resolvers.flattening.values import Object

_MESSAGES = 120
_MEMBERS = 200
_ELEMENTS = 40
_VALUES = 4_000
_TEXT_LENGTH = 200
# A longer array of plain values is a series, from which one pick would mislead.
_PICKABLE_LENGTH = 3

# The keys, and the indexes of arrays, from the list of messages down.
Place = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Leaf:
    place: Place
    keys: tuple[str, ...]
    value: Any
    # The objects around it, each with its place, outermost first.
    holders: tuple[tuple[Place, Object], ...]


def leaves_of(messages: Sequence[Any]) -> list[Leaf]:
    """Neighbours show what changes between events, and distant messages what else exists."""
    half = _MESSAGES // 2
    indexes = [*range(half), *range(half, len(messages), len(messages) // half + 1)]
    found = (
        leaf
        for index in indexes[: len(messages)]
        if isinstance(messages[index], dict)
        for leaf in _leaves(messages[index], (index,), (), ())
    )
    return [leaf for leaf in islice(found, _VALUES) if leaf]


def _leaves(
    value: object, place: Place, keys: tuple[str, ...], holders: tuple[tuple[Place, Object], ...]
) -> Iterator[Leaf | None]:
    """None stands for a value that is passed over, so that it too counts towards the bound."""
    if isinstance(value, dict):
        yield None
        members = dict(islice(value.items(), _MEMBERS if len(keys) < NAME_KEYS else 0))
        holders = (*holders, (place, members))
        for key, inner in members.items():
            if len(key) <= _TEXT_LENGTH:
                yield from _leaves(inner, (*place, key), (*keys, key), holders)
    elif isinstance(value, list):
        yield None
        elements = value[:_ELEMENTS]
        if len(value) <= _PICKABLE_LENGTH or all(isinstance(e, dict) for e in elements):
            for index, element in enumerate(elements):
                if not isinstance(element, list):
                    yield from _leaves(element, (*place, index), keys, holders)
    elif isinstance(value, str) and len(value) > _TEXT_LENGTH:
        yield None
    else:
        yield Leaf(place, keys, value, holders)
