"""The rows that a note of events writes."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from cql.engine import Delete, Key, Put, Span, Write
from cql.tables import EVENTS_BY_SENSOR, PROPERTIES_BY_NETWORK, TEMPERATURES_BY_SENSOR
from resolvers.arrivals.announcing import Arrival
from resolvers.settling.dirty import DirtyHours, hours_of
from resolvers.settling.notes import Backdated, Ingested, StoredEvent
from resolvers.stores import sensors as sensor_store
from resolvers.timeline.clock import DAY_MS

SensorDay = tuple[str, int]

# Events of one instant keep their order in their stamps, for `remap`, up to this many.
MOST_TURNS = 8


@dataclass
class NoteRows:
    network_id: bytes
    writes: list[Write] = field(default_factory=list)
    # The times that are written.
    times: dict[SensorDay, list[int]] = field(default_factory=dict)
    # One for each sensor and day that gets temperatures.
    arrivals: list[Arrival] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, note: Ingested | Backdated, dirty: DirtyHours) -> Self:
        """Also marks the hours that they touch."""
        rows = cls(note.network_id)
        if isinstance(note, Ingested):
            rows._add_ingested(note, dirty)
        else:
            rows._add_backdated(note, dirty)
        if note.properties:
            rows.columns = [each.column for each in note.properties]
            names = [(each.column, each.name) for each in note.properties]
            key = (note.network_id,)
            rows.writes.append(Put(PROPERTIES_BY_NETWORK, key, ("name",), names, note.stamp))
        return rows

    def _add_ingested(self, note: Ingested, dirty: DirtyHours) -> None:
        days: dict[SensorDay, list[StoredEvent]] = defaultdict(list)
        for event in note.events:
            days[event[0], event[1] // DAY_MS].append(event)
        add = self.writes.append
        for (sensor, day), events in days.items():
            key = (self.network_id, sensor, day)
            times = self.times[sensor, day] = [event[1] for event in events]
            is_plain = len(set(times)) == len(times)
            arrived: dict[int, float] = {}
            for earlier, some in [(0, events)] if is_plain else _by_turn(events):
                stamp = note.stamp - earlier
                # Of two rows with one key and one stamp, the later is chosen here.
                rows = {(time, digest): (time, digest, cell) for _, time, digest, cell, _ in some}
                add(Put(EVENTS_BY_SENSOR, key, ("cell",), list(rows.values()), stamp))
                if values := {event[1]: event[4] for event in some if event[4] is not None}:
                    add(Put(TEMPERATURES_BY_SENSOR, key, ("value",), list(values.items()), stamp))
                    arrived |= values
            dirty.mark(sensor, day, hours_of(arrived))
            if len(arrived) < len(times):
                dirty.mark_bare_event(sensor, max(times))
            if arrived:
                self.arrivals.append((sensor, list(arrived.items())))
        self._add_locations(note.locations.items(), note.stamp)

    def _add_backdated(self, note: Backdated, dirty: DirtyHours) -> None:
        def partition(stamp: int, sensor: str, time: int, is_reading: bool) -> Key:
            day = time // DAY_MS
            dirty.oldest_stamp = min(dirty.oldest_stamp, stamp)
            dirty.mark(sensor, day, hours_of([time]) if is_reading else 0)
            self.times.setdefault((sensor, day), []).append(time)
            return self.network_id, sensor, day

        add = self.writes.append
        for stamp, sensor, time, digest, cell in note.events:
            key = partition(stamp, sensor, time, is_reading=False)
            dirty.mark_bare_event(sensor, time)
            add(Put(EVENTS_BY_SENSOR, key, ("cell",), [(time, digest, cell)], stamp))
        readings: dict[SensorDay, list[tuple[int, float]]] = defaultdict(list)
        for stamp, sensor, time, celsius in note.temperatures:
            key = partition(stamp, sensor, time, is_reading=True)
            if celsius is None:
                dirty.shrunk.add(sensor)
                add(Delete(TEMPERATURES_BY_SENSOR, key, Span(within=(time,)), stamp))
            else:
                add(Put(TEMPERATURES_BY_SENSOR, key, ("value",), [(time, celsius)], stamp))
                readings[sensor, time // DAY_MS].append((time, celsius))
        self.arrivals = [(sensor, some) for (sensor, _), some in readings.items()]
        for stamp, sensor, place in note.locations:
            self._add_locations([(sensor, place)], stamp)

    def _add_locations(self, places: Iterable[tuple[str, tuple[float, float]]], stamp: int) -> None:
        if rows := [(name, sensor_store.LOCATION.pack(*place)) for name, place in places]:
            self.writes.append(
                sensor_store.put(self.network_id, ("reported_location",), rows, stamp)
            )


def _by_turn(events: list[StoredEvent]) -> list[tuple[int, list[StoredEvent]]]:
    """Grouped by how many events of the same instant come after them, earliest first."""
    to_come = Counter(event[1] for event in events)
    turns: dict[int, list[StoredEvent]] = defaultdict(list)
    for event in events:
        to_come[event[1]] -= 1
        turns[min(to_come[event[1]], MOST_TURNS - 1)].append(event)
    return sorted(turns.items(), reverse=True)
