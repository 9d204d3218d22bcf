"""The part of a pass that concerns sensors: their summaries, first and latest readings."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from cql.engine import EVERYTHING, Delete, Engine, Key, Put, Span, Write, together
from cql.rows import NetworkRow, SensorRow
from cql.tables import (
    EVENTS_BY_SENSOR,
    HOUR_COLUMNS,
    SUMMARIES_BY_SENSOR,
    TEMPERATURES_BY_NETWORK,
    TEMPERATURES_BY_SENSOR,
)
from resolvers.settling import raw
from resolvers.settling.applying import raw_deletions
from resolvers.settling.dirty import ALL_HOURS, DirtyHours
from resolvers.stores import sensors as sensor_store
from resolvers.stores import summaries
from resolvers.timeline import clock
from resolvers.timeline.clock import DAY_MS, HOUR_MS
from resolvers.timeline.ranges import TimeRange

SENSORS_A_READ = 25
READS_AT_ONCE = 16

# A day, a span of it, and the sensors to read there.
_Read = tuple[int, Span, list[str]]


class Recomputation:
    def __init__(
        self,
        engine: Engine,
        network: NetworkRow,
        dirty: DirtyHours,
        hours: dict[str, dict[int, int]],
    ) -> None:
        self._engine = engine
        self._network = network
        self._dirty = dirty
        self._hours = hours
        self._stamp = clock.stamp()
        self._sensors: dict[str, SensorRow] = {}
        # The sensors whose outermost readings must be found again, each with what was found.
        self._oldest: dict[str, raw.TimedValue | None] = {}
        self._newest: dict[str, raw.TimedValue | None] = {}

    async def run(self) -> None:
        for sensor in await sensor_store.load(self._engine, self._network, self._hours):
            self._sensors[sensor.name] = sensor
            if sensor.deleted_stamp:
                await self._respect_deletion(sensor, sensor.deleted_stamp)
            if self._dirty.registrations and (sensor.latest is None or sensor.deleted_stamp):
                self._dirty.recount = True
        reads = list(self._reads())
        for at in range(0, len(reads), READS_AT_ONCE):
            await self._summarize(reads[at : at + READS_AT_ONCE])
        await self._find(self._oldest, newest_first=False)
        await self._find(self._newest, newest_first=True)
        firsts = [(name, row and row[0]) for name, row in self._oldest.items()]
        latest = [
            (name, sensor_store.LATEST.pack(*row) if row else b"")
            for name, row in self._newest.items()
        ]
        await self._engine.write(
            [
                sensor_store.put(self._network.id, ("first_reading_at",), firsts, self._stamp),
                sensor_store.put(self._network.id, ("latest",), latest, self._stamp),
            ]
        )

    async def _respect_deletion(self, sensor: SensorRow, deleted: int) -> None:
        """Removes what came before the deletion. An event that is left revives the sensor."""
        if sensor.alive and deleted < self._dirty.oldest_stamp:
            return
        keys = [(self._network.id, sensor.name, day) for day in self._hours[sensor.name]]
        await self._engine.write(
            [w for key in keys for w in raw_deletions(key, EVERYTHING, deleted)]
        )
        slices = ((key, EVERYTHING) for key in keys)
        if not sensor.alive and await raw.first_row(self._engine, EVENTS_BY_SENSOR, slices):
            self._dirty.recount = True
            row = (sensor.name, deleted + 1)
            await self._engine.write(
                [sensor_store.put(self._network.id, ("alive_stamp",), [row], deleted + 1)]
            )
            await asyncio.sleep(clock.SKEW_SECONDS)  # so that the recount beats every earlier one

    def _reads(self) -> Iterator[_Read]:
        alike: dict[tuple[int, int, int], list[str]] = defaultdict(list)
        for name, days in self._hours.items():
            spans = {day: _covering(day, hours) for day, hours in days.items() if hours}
            if sensor := self._sensors.get(name):
                self._plan_outermost(sensor, spans)
            for day, (start, stop) in spans.items():
                alike[day, start, stop].append(name)
        for (day, start, stop), names in sorted(alike.items()):
            for at in range(0, len(names), SENSORS_A_READ):
                yield day, Span(start, stop), names[at : at + SENSORS_A_READ]

    def _plan_outermost(self, sensor: SensorRow, spans: dict[int, list[int]]) -> None:
        """A stored reading that lies beyond every change is left alone, and never written back.

        Otherwise the span on the outermost day is widened, so that one read finds the new one.
        """
        shrunk = sensor.name in self._dirty.shrunk
        first, latest = sensor.first_reading_at, sensor.latest
        if shrunk or (spans and (first is None or first >= spans[min(spans)][0])):
            self._oldest[sensor.name] = None
            if sensor.first_day in spans:
                spans[sensor.first_day][0] = sensor.first_day * DAY_MS
        if shrunk or (spans and (latest is None or latest.timestamp < spans[max(spans)][1])):
            self._newest[sensor.name] = None
            if sensor.last_day in spans:
                spans[sensor.last_day][1] = (sensor.last_day + 1) * DAY_MS

    async def _summarize(self, reads: list[_Read]) -> None:
        answers = await together(
            raw.summarize(self._engine, self._network.id, names, day, span)
            for day, span, names in reads
        )
        writes = _Writes(self._network, self._stamp)
        for (day, _, names), found in zip(reads, answers, strict=True):
            for name, summarized in zip(names, found, strict=True):
                writes.add(name, day, self._hours[name][day], summarized.cells)
                if name in self._oldest and day == self._sensors[name].first_day:
                    self._oldest[name] = summarized.oldest
                if name in self._newest and day == self._sensors[name].last_day:
                    self._newest[name] = summarized.newest
        await self._engine.write(writes.all())

    async def _find(self, outermost: dict[str, raw.TimedValue | None], newest_first: bool) -> None:
        async def walk(name: str) -> None:
            slices = sensor_store.slices(self._sensors[name], TimeRange(), newest_first)
            outermost[name] = await raw.first_row(
                self._engine, TEMPERATURES_BY_SENSOR, slices, reverse=not newest_first
            )

        await together(walk(name) for name, found in outermost.items() if found is None)


def _covering(day: int, hours: int) -> list[int]:
    """From the start of the first of the hours to the end of the last."""
    first, end = (hours & -hours).bit_length() - 1, hours.bit_length()
    return [day * DAY_MS + first * HOUR_MS, day * DAY_MS + end * HOUR_MS]


class _Writes:
    """Summaries for both of their tables. An hour without readings is deleted."""

    def __init__(self, network: NetworkRow, stamp: int) -> None:
        self._network = network
        self._stamp = stamp
        self._writes: list[Write] = []
        self._hourly: dict[Key, list[tuple[Any, ...]]] = defaultdict(list)

    def add(self, sensor: str, day: int, hours: int, cells: dict[int, bytes]) -> None:
        network, stamp, midnight = self._network, self._stamp, day * DAY_MS
        shard = (network.id, day, summaries.shard_of(sensor, network.shards[clock.month_of(day)]))
        year = (network.id, sensor, clock.year_of(day))
        for hour in range(hours.bit_length()):
            if not hours >> hour & 1:
                continue
            start = midnight + hour * HOUR_MS
            if cell := cells.get(start):
                self._hourly[shard].append((start, sensor, cell))
            else:
                row = Span(within=(start, sensor))
                self._writes.append(Delete(TEMPERATURES_BY_NETWORK, shard, row, stamp))
            if hours != ALL_HOURS:
                column = (HOUR_COLUMNS[hour],)
                self._writes.append(
                    Put(SUMMARIES_BY_SENSOR, year, column, [(midnight, cell)], stamp)
                )
        if hours == ALL_HOURS and cells:
            whole = (midnight, *map(cells.get, range(midnight, midnight + DAY_MS, HOUR_MS)))
            self._writes.append(Put(SUMMARIES_BY_SENSOR, year, HOUR_COLUMNS, [whole], stamp))
        elif hours == ALL_HOURS:
            self._writes.append(Delete(SUMMARIES_BY_SENSOR, year, Span(within=(midnight,)), stamp))

    def all(self) -> list[Write]:
        return self._writes + [
            Put(TEMPERATURES_BY_NETWORK, key, ("summary",), rows, self._stamp)
            for key, rows in self._hourly.items()
        ]
