"""Writing a note's raw rows, and saying what a pass must then recompute."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from cql.engine import Delete, Engine, Key, Put, Span, Write, together
from cql.rows import NetworkRow, SensorRow
from cql.tables import (
    EVENTS_BY_SENSOR,
    GRACE_SECONDS,
    PROPERTIES_BY_NETWORK,
    TEMPERATURES_BY_SENSOR,
)
from resolvers.arrivals.announcing import Announcer, Arrival
from resolvers.settling import notes
from resolvers.settling.dirty import DirtyHours
from resolvers.settling.registrations import RegistrationCache
from resolvers.stores import sensors as sensor_store
from resolvers.stores.networks import LEASE_SECONDS, NetworkStore
from resolvers.stores.reader import Reader
from resolvers.timeline import clock
from resolvers.timeline.clock import DAY_MS, HOUR_MS, SECOND_MICROS
from resolvers.timeline.ranges import TimeRange

# A sensor's events and temperatures on one day, by their keys.
_Rows = tuple[dict[tuple[int, bytes], Key], dict[int, float]]
_REREAD_AT_ONCE = 32


def raw_deletions(key: Key, span: Span, stamp: int) -> list[Write]:
    return [Delete(table, key, span, stamp) for table in (TEMPERATURES_BY_SENSOR, EVENTS_BY_SENSOR)]


class Applier:
    def __init__(
        self, engine: Engine, networks: NetworkStore, registered: RegistrationCache
    ) -> None:
        self._engine = engine
        self._networks = networks
        self._registered = registered
        self._announcer = Announcer(engine)

    async def apply(self, note: notes.Note, dirty: DirtyHours, replay: bool) -> None:
        """Fills in `dirty` before it writes, so that a pass can follow a failure too."""
        dirty.recount = replay
        # The tombstones that should shadow so old a write may be gone.
        may_write = note.stamp > clock.stamp() - GRACE_SECONDS * SECOND_MICROS
        match note:
            case notes.Ingested():
                partitions = _partitions(note, dirty)
                if may_write:
                    await self._ingest(note, partitions, dirty, replay)
            case notes.SensorsPut():
                dirty.recount = True
                if may_write:
                    await self._engine.write(list(_sensor_puts(note)))
            case notes.ReadingsDeleted():
                await self._delete_readings(note, dirty)
            case notes.SensorDeleted():
                await self._delete_sensor(note, dirty)
            case notes.NetworkDeleted():
                await self._delete_network(note, dirty)
            case notes.Repaired():
                dirty.recount = True
                for sensor, days in note.days.items():
                    dirty.rebuild(sensor, days)

    async def _ingest(
        self, note: notes.Ingested, partitions: dict[Key, _Rows], dirty: DirtyHours, replay: bool
    ) -> None:
        network_id, stamp = note.network_id, note.stamp
        unregistered = {
            day: names
            for day, sensors in dirty.days.items()
            if (names := self._registered.unregistered(network_id, day, sensors))
        }
        dirty.registrations = sum(map(len, unregistered.values()))
        # Rows are found through their sensor's row, so that comes first.
        first: list[Write] = [
            put
            for day, names in unregistered.items()
            for put in sensor_store.registration(network_id, day, names, stamp)
        ]
        rows = _descriptions(note)
        arrivals: list[Arrival] = []
        for key, (events, temperatures) in partitions.items():
            rows.append(Put(EVENTS_BY_SENSOR, key, ("cell",), list(events.values()), stamp))
            if readings := list(temperatures.items()):
                rows.append(Put(TEMPERATURES_BY_SENSOR, key, ("value",), readings, stamp))
                arrivals.append((key[1], readings))
        if replay:
            await self._engine.write(first, rows)
            await self._announcer.write(network_id, await self._as_stored(partitions))
        else:
            await self._announcer.write(network_id, arrivals, first, rows)
        for day, names in unregistered.items():
            self._registered.registered(network_id, day, names)
        if note.properties:
            self._registered.listed(network_id, (each.column for each in note.properties))

    async def _as_stored(self, partitions: dict[Key, _Rows]) -> list[Arrival]:
        """A reading of a replayed note may since have been corrected or deleted."""
        reader = Reader(self._engine, TEMPERATURES_BY_SENSOR)

        async def reread(key: Key, sent: dict[int, float]) -> Arrival:
            pages = reader.scan([(key, Span(min(sent), max(sent) + 1))], reverse=True)
            return key[1], [row async for rows in pages for row in rows if row[0] in sent]

        waiting = [(key, sent) for key, (_, sent) in partitions.items() if sent]
        arrivals: list[Arrival] = []
        for at in range(0, len(waiting), _REREAD_AT_ONCE):
            arrivals += await together(reread(*each) for each in waiting[at : at + _REREAD_AT_ONCE])
        return arrivals

    async def _delete_readings(self, note: notes.ReadingsDeleted, dirty: DirtyHours) -> None:
        days = await self._days(note, note.sensor, TimeRange(note.start, note.stop))
        dirty.rebuild(note.sensor, days)
        span = Span(note.start, note.stop)
        keys = ((note.network_id, note.sensor, day) for day in days)
        await self._engine.write([w for key in keys for w in raw_deletions(key, span, note.stamp)])

    async def _delete_sensor(self, note: notes.SensorDeleted, dirty: DirtyHours) -> None:
        """Only marks the sensor: each pass applies the mark to the days that it visits."""
        dirty.recount = True
        cells = {
            "deleted_stamp": note.stamp,
            "latitude": None,
            "longitude": None,
            "reported_location": b"",
            "characteristics": "",
        }
        row = (note.sensor, *cells.values())
        await self._engine.write(
            [sensor_store.put(note.network_id, tuple(cells), [row], note.stamp)]
        )
        # Read after the mark: a day that is added later belongs to a pass that will see it.
        dirty.rebuild(note.sensor, await self._days(note, note.sensor, TimeRange()))

    async def _delete_network(self, note: notes.NetworkDeleted, dirty: DirtyHours) -> None:
        """Only removes its row: a pass that finds a network gone removes its data."""
        dirty.shards |= note.shards

        def removed(network: NetworkRow) -> None:
            dirty.shards |= network.shards

        if network := await self._networks.current(note.network_name, note.network_id):
            await self._networks.change(network, removed)
        await asyncio.sleep(LEASE_SECONDS)

    async def _days(self, note: notes.Note, name: str, times: TimeRange) -> list[int]:
        sensors: list[SensorRow] = []
        if network := await self._networks.current(note.network_name, note.network_id):
            sensors = await sensor_store.load(self._engine, network, [name])
        return [day for sensor in sensors for day in sensor_store.days(sensor, times)]


def _partitions(note: notes.Ingested, dirty: DirtyHours) -> dict[Key, _Rows]:
    """A note's rows share a stamp, so the later of two with one key must be chosen here."""
    partitions: dict[Key, _Rows] = {}
    network_id = note.network_id
    for sensor, time, digest, cell, celsius in note.events:
        key = (network_id, sensor, time // DAY_MS)
        rows = partitions.get(key) or partitions.setdefault(key, ({}, {}))
        rows[0][time, digest] = (time, digest, cell)
        if celsius is not None:
            rows[1][time] = celsius
    for (_, sensor, day), (_, temperatures) in partitions.items():
        hours = 0
        for time in temperatures:
            hours |= 1 << time % DAY_MS // HOUR_MS
        dirty.days.setdefault(day, {})[sensor] = hours
    return partitions


def _descriptions(note: notes.Ingested) -> list[Write]:
    writes: list[Write] = []
    if note.locations:
        places = [(name, sensor_store.LOCATION.pack(*at)) for name, at in note.locations.items()]
        writes.append(sensor_store.put(note.network_id, ("reported_location",), places, note.stamp))
    if note.properties:
        names = [(each.column, each.name) for each in note.properties]
        writes.append(Put(PROPERTIES_BY_NETWORK, (note.network_id,), ("name",), names, note.stamp))
    return writes


def _sensor_puts(note: notes.SensorsPut) -> Iterator[Put]:
    alike: dict[tuple[str, ...], list[tuple[Any, ...]]] = defaultdict(list)
    for name, cells in note.cells.items():
        alike["alive_stamp", *cells].append((name, note.stamp, *cells.values()))
    for columns, rows in alike.items():
        yield sensor_store.put(note.network_id, columns, rows, note.stamp)
