"""The changes that the journal holds. Their encoding is part of the storage format."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar

from msgspec import Struct, msgpack

from cql.rows import NetworkRow, Property
from resolvers.base.limits import MIB
from resolvers.timeline import clock

T = TypeVar("T")

NOTE_BYTES = MIB

# Sensor, time, digest, cell and Celsius.
StoredEvent = tuple[str, int, bytes, bytes, float | None]


class Note(Struct, frozen=True, tag=True):
    network_id: bytes
    network_name: str
    # All of its writes carry this, so applying it again changes nothing.
    stamp: int

    @classmethod
    def of(cls, network: NetworkRow, **fields: Any) -> Self:
        return cls(network.id, network.name, clock.stamp(), **fields)


class Ingested(Note, frozen=True):
    events: list[StoredEvent]
    locations: dict[str, tuple[float, float]]
    properties: list[Property]


class SensorsPut(Note, frozen=True):
    cells: dict[str, dict[str, Any]]


class ReadingsDeleted(Note, frozen=True):
    sensor: str
    start: int | None
    stop: int | None


class SensorDeleted(Note, frozen=True):
    sensor: str


class NetworkDeleted(Note, frozen=True):
    shards: dict[int, int]


class Repaired(Note, frozen=True):
    """Changes no raw row: it asks for a pass over these sensors, with these days."""

    days: dict[str, list[int]]


encode = msgpack.encode
decode: Callable[[bytes], Note] = msgpack.Decoder(
    Ingested | SensorsPut | ReadingsDeleted | SensorDeleted | NetworkDeleted | Repaired
).decode


def in_notes(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """The items, in lists that each fit a note."""
    some: list[T] = []
    total = 0
    for item in items:
        total += (size := size_of(item))
        if total > NOTE_BYTES and some:
            yield some
            some, total = [], size
        some.append(item)
    if some:
        yield some
