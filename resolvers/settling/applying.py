"""Writing a note's raw rows, and marking what a pass must then recompute."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from cql.engine import Engine, Put, Span, Write, together
from cql.rows import NetworkRow
from cql.tables import GRACE_SECONDS, TEMPERATURES_BY_SENSOR
from resolvers.arrivals.announcing import Announcer, Arrival
from resolvers.settling import deleting, notes
from resolvers.settling.dirty import ALL_HOURS, DirtyHours, hours_of
from resolvers.settling.note_rows import NoteRows
from resolvers.settling.registrations import RegistrationCache
from resolvers.stores import deletions
from resolvers.stores import sensors as sensor_store
from resolvers.stores.deletions import Deletion
from resolvers.stores.networks import LEASE_SECONDS, NetworkStore
from resolvers.stores.reader import Reader
from resolvers.timeline import clock
from resolvers.timeline.clock import SECOND_MICROS
from resolvers.timeline.ranges import TimeRange

_REREAD_AT_ONCE = 32


class Applier:
    def __init__(
        self, engine: Engine, networks: NetworkStore, registered: RegistrationCache
    ) -> None:
        self._engine = engine
        self._networks = networks
        self._registered = registered
        self._announcer = Announcer(engine)

    async def apply(self, note: notes.Note, dirty: DirtyHours, replay: bool) -> None:
        """Marks `dirty` before it writes, so that a pass can follow a failure too (invariant 5)."""
        dirty.recount |= replay
        # The tombstones that should shadow so old a write may be gone.
        may_write = note.stamp > clock.stamp() - GRACE_SECONDS * SECOND_MICROS
        match note:
            case notes.Ingested() | notes.Backdated():
                rows = NoteRows.of(note, dirty)
                if may_write:
                    await self._store(rows, dirty, replay or isinstance(note, notes.Backdated))
            case notes.SensorsPut():
                dirty.recount = True
                if may_write:
                    await self._engine.write(list(_sensor_puts(note)))
            case notes.ReadingsDeleted():
                deletion = Deletion(note.sensor, TimeRange(note.start, note.stop), note.stamp)
                await self._delete(deletion, deletions.put(note.network_id, deletion), dirty)
            case notes.SensorDeleted():
                dirty.recount = True
                deletion = Deletion(note.sensor, TimeRange(), note.stamp)
                await self._delete(deletion, _deleted_mark(note), dirty)
            case notes.NetworkDeleted():
                await self._delete_network(note, dirty)
            case notes.Repaired():
                dirty.recount = True
                dirty.shrunk.update(note.days)
                for sensor, days in note.days.items():
                    for day in days:
                        dirty.mark(sensor, day, ALL_HOURS)

    async def _store(self, rows: NoteRows, dirty: DirtyHours, is_late: bool) -> None:
        network_id = dirty.network_id
        new = self._registered.unregistered(network_id, rows.times)
        dirty.registrations = len(new)
        # Rows are found through their sensor's row, so that comes first.
        first = sensor_store.registration(network_id, new, dirty.oldest_stamp)
        if is_late:
            await self._write_behind_deletions(first, rows, dirty)
            await self._announcer.write(network_id, await self._as_stored(rows, network_id))
        else:
            await self._announcer.write(network_id, rows.arrivals, first, rows.writes)
        self._registered.add_days(network_id, new)
        self._registered.add_columns(network_id, rows.columns)

    async def _write_behind_deletions(
        self, first: list[Put], rows: NoteRows, dirty: DirtyHours
    ) -> None:
        """A deletion left no tombstone where it found no row, so these bring theirs (invariant 6).

        One that is recorded while they are written may miss them too, hence the second look.
        """
        sensors = {sensor for sensor, _ in rows.times}
        applied = None
        while applied != (
            found := await deletions.since(
                self._engine, dirty.network_id, sensors, dirty.oldest_stamp
            )
        ):
            await self._engine.write(first, [*_tombstones(found, rows, dirty), *rows.writes])
            applied = found

    async def _as_stored(self, rows: NoteRows, network_id: bytes) -> list[Arrival]:
        """A reading that is written late may since have been corrected or deleted."""
        reader = Reader(self._engine, TEMPERATURES_BY_SENSOR)

        async def reread(sensor: str, readings: list[tuple[int, float]]) -> Arrival:
            sent = dict(readings)
            key = (network_id, sensor, min(sent) // clock.DAY_MS)
            pages = reader.scan([(key, Span(min(sent), max(sent) + 1))], reverse=True)
            return sensor, [row async for page in pages for row in page if row[0] in sent]

        arrivals: list[Arrival] = []
        for at in range(0, len(rows.arrivals), _REREAD_AT_ONCE):
            some = rows.arrivals[at : at + _REREAD_AT_ONCE]
            arrivals += await together(reread(*each) for each in some)
        return arrivals

    async def _delete(self, deletion: Deletion, record: Put, dirty: DirtyHours) -> None:
        # Recorded before the rows are looked for: either it finds a late write, or that finds it.
        await self._engine.write([record])
        dirty.shrunk.add(deletion.sensor)
        if network := await self._networks.current(dirty.network_name, dirty.network_id):
            for sensor in await sensor_store.load(self._engine, network, [deletion.sensor]):
                await deleting.delete_stored(self._engine, sensor, deletion, dirty)

    async def _delete_network(self, note: notes.NetworkDeleted, dirty: DirtyHours) -> None:
        """Only removes its row: a pass that finds a network gone removes its data."""
        dirty.shards |= note.shards

        def removed(network: NetworkRow) -> None:
            dirty.shards |= network.shards

        if network := await self._networks.current(note.network_name, note.network_id):
            await self._networks.change(network, removed)
        await asyncio.sleep(LEASE_SECONDS)


def _tombstones(found: set[Deletion], rows: NoteRows, dirty: DirtyHours) -> Iterator[Write]:
    by_sensor: dict[str, list[Deletion]] = defaultdict(list)
    for deletion in found:
        by_sensor[deletion.sensor].append(deletion)
    for (sensor, day), times in rows.times.items():
        for deletion in by_sensor.get(sensor, ()):
            covered = hours_of(time for time in times if time in deletion.times)
            yield from deleting.delete_hours(deletion, day, covered, dirty)


def _deleted_mark(note: notes.SensorDeleted) -> Put:
    cells = {
        "deleted_stamp": note.stamp,
        "latitude": None,
        "longitude": None,
        "reported_location": b"",
        "characteristics": "",
    }
    row = (note.sensor, *cells.values())
    return sensor_store.put(note.network_id, tuple(cells), [row], note.stamp)


def _sensor_puts(note: notes.SensorsPut) -> Iterator[Put]:
    alike: dict[tuple[str, ...], list[tuple[Any, ...]]] = defaultdict(list)
    for name, cells in note.cells.items():
        alike["alive_stamp", *cells].append((name, note.stamp, *cells.values()))
    for columns, rows in alike.items():
        yield sensor_store.put(note.network_id, columns, rows, note.stamp)
