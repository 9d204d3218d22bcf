"""The part of a pass that concerns sensors: their summaries, first and latest readings."""

import asyncio
import math
from collections.abc import Iterator

from msgspec import structs

from cql.engine import Engine, Span, together
from cql.rows import NetworkRow, SensorRow
from resolvers.settling import deleting, last_events, raw
from resolvers.settling.dirty import DirtyHours, Hours
from resolvers.settling.summary_writes import SummaryWrites
from resolvers.stores import sensors as sensor_store
from resolvers.stores.deletions import Deletion
from resolvers.stores.networks import NetworkStore
from resolvers.stores.summaries import SENSORS_A_SHARD
from resolvers.timeline import clock
from resolvers.timeline.clock import DAY_MS, HOUR_MS
from resolvers.timeline.ranges import TimeRange

READS_AT_ONCE = 16


class Recomputation:
    def __init__(
        self,
        engine: Engine,
        networks: NetworkStore,
        network: NetworkRow,
        dirty: DirtyHours,
        hours: dict[str, dict[int, Hours]],
    ) -> None:
        self._engine = engine
        self._networks = networks
        self._network = network
        self._dirty = dirty
        self._hours = hours
        self._sensors: dict[str, SensorRow] = {}
        # The sensors whose outermost readings must be found again, each with what was found.
        self._oldest: dict[str, raw.TimedValue | None] = {}
        self._newest: dict[str, raw.TimedValue | None] = {}

    async def run(self) -> NetworkRow | None:
        """The network as it then is; None if it is gone."""
        # Taken before anything is read, so that a later look beats an earlier (invariant 4).
        stamp = clock.stamp()
        for sensor in await sensor_store.load(self._engine, self._network, self._hours):
            self._sensors[sensor.name] = sensor
            if sensor.deleted_stamp:
                await self._respect_deletion(sensor, sensor.deleted_stamp)
        if (network := await self._with_shards()) is None:
            return None
        self._dirty.shards |= network.shards
        reads = list(raw.reads(network.id, self._spans()))
        for at in range(0, len(reads), READS_AT_ONCE):
            await self._summarize(reads[at : at + READS_AT_ONCE], SummaryWrites(network, stamp))
        await self._find_outermost()
        await self._notice_new_sensors()
        firsts = [(name, row and row[0]) for name, row in self._oldest.items()]
        latest = [
            (name, sensor_store.LATEST.pack(*row) if row else b"")
            for name, row in self._newest.items()
        ]
        await self._engine.write(
            [
                sensor_store.put(network.id, ("first_reading_at",), firsts, stamp),
                sensor_store.put(network.id, ("latest",), latest, stamp),
                sensor_store.put(network.id, ("later_event",), await self._later_events(), stamp),
            ]
        )
        return network

    async def _respect_deletion(self, sensor: SensorRow, deleted: int) -> None:
        """Removes what came before the deletion. An event that is left revives the sensor."""
        dirty, name = self._dirty, sensor.name
        if sensor.alive and deleted < dirty.oldest_stamp:
            return
        days = list(self._hours[name])
        deletion = Deletion(name, TimeRange(), deleted)
        await deleting.delete_stored(self._engine, sensor, deletion, dirty, days)
        self._hours[name] = {day: dirty.days[day][name] for day in days}
        if sensor.alive:
            return
        async for _ in raw.stored_days(self._engine, raw.EVENT_KEYS, sensor, days):
            dirty.recount = True
            revived = [(name, deleted + 1)]
            await self._engine.write(
                [sensor_store.put(dirty.network_id, ("alive_stamp",), revived, deleted + 1)]
            )
            await asyncio.sleep(clock.SKEW_SECONDS)  # so that the recount beats every earlier one
            return

    async def _with_shards(self) -> NetworkRow | None:
        """Fixes the number of shards of each month that gets its first hourly row."""
        network = self._network
        dirty_days = {day for days in self._hours.values() for day in days if days[day]}
        months = set(map(clock.month_of, dirty_days))
        if months <= network.shards.keys():
            return network
        alive = await sensor_store.count_alive(self._engine, network.id)
        shards = math.ceil(max(alive, network.expected_sensors, 1) / SENSORS_A_SHARD)
        new = dict.fromkeys(months, shards)
        return await self._networks.change(
            network, lambda row: structs.replace(row, shards=new | row.shards)
        )

    def _spans(self) -> Iterator[tuple[str, dict[int, Span]]]:
        for name, days in self._hours.items():
            spans = {day: _covering(day, hours) for day, hours in days.items() if hours}
            if sensor := self._sensors.get(name):
                self._plan_outermost(sensor, spans)
            yield name, spans

    def _plan_outermost(self, sensor: SensorRow, spans: dict[int, Span]) -> None:
        """A stored reading that lies beyond every change is left alone (invariant 7).

        Otherwise the span on the outermost day is widened, so that one read finds the new one.
        """
        shrunk = sensor.name in self._dirty.shrunk
        first, latest = sensor.first_reading_at, sensor.latest
        if shrunk or (spans and (first is None or first >= spans[min(spans)].start)):
            self._oldest[sensor.name] = None
            if (day := sensor.first_day) in spans:
                spans[day] = Span(day * DAY_MS, spans[day].stop)
        if shrunk or (spans and (latest is None or latest.timestamp < spans[max(spans)].stop)):
            self._newest[sensor.name] = None
            if (day := sensor.last_day) in spans:
                spans[day] = Span(spans[day].start, (day + 1) * DAY_MS)

    async def _summarize(self, reads: list[raw.Read], writes: SummaryWrites) -> None:
        answers = await together(raw.summarize(self._engine, *read) for read in reads)
        for (keys, _), found in zip(reads, answers, strict=True):
            for (_, name, day), summarized in zip(keys, found, strict=True):
                writes.add(name, day, self._hours[name][day], summarized.cells)
                if name in self._oldest and day == self._sensors[name].first_day:
                    self._oldest[name] = summarized.oldest
                if name in self._newest and day == self._sensors[name].last_day:
                    self._newest[name] = summarized.newest
        await self._engine.write(*writes.stages())

    async def _find_outermost(self) -> None:
        """Those that the reads of dirty hours did not come upon."""

        async def search(name: str) -> None:
            sensor, oldest, newest = self._sensors[name], self._oldest, self._newest
            if name in oldest and oldest[name] is None:
                oldest[name] = await raw.outermost(self._engine, sensor, newest=False)
                if oldest[name] is None:
                    return  # it has no readings
            if name in newest and newest[name] is None:
                newest[name] = await raw.outermost(self._engine, sensor, newest=True)

        found = [*self._oldest.items(), *self._newest.items()]
        await together(map(search, {name for name, reading in found if reading is None}))

    async def _later_events(self) -> list[tuple[str, bytes]]:
        moved = (s for s in self._sensors.values() if last_events.may_have_moved(s, self._dirty))
        cells = []
        for name, time in (await last_events.find(self._engine, moved)).items():
            stored = self._sensors[name].latest
            latest = self._newest.get(name, stored and (stored.timestamp, stored.celsius))
            cells.append((name, sensor_store.later_event(time, latest[0] if latest else None)))
        return cells

    async def _notice_new_sensors(self) -> None:
        """A sensor without a latest reading may be uncounted (invariant 9)."""
        dirty = self._dirty
        if dirty.registrations:
            dirty.recount |= any(
                sensor.latest is None or sensor.deleted_stamp for sensor in self._sensors.values()
            )
        elif any(row and self._sensors[name].latest is None for name, row in self._newest.items()):
            # Another note registered it, and that note's pass will now find a latest reading.
            dirty.recount = True
            await asyncio.sleep(clock.SKEW_SECONDS)


def _covering(day: int, hours: Hours) -> Span:
    """From the start of the first of the hours to the end of the last."""
    first, end = (hours & -hours).bit_length() - 1, hours.bit_length()
    return Span(day * DAY_MS + first * HOUR_MS, day * DAY_MS + end * HOUR_MS)
