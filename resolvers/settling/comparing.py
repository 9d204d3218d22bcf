"""Comparing all that is derived with the raw rows."""

from collections.abc import AsyncIterator, Callable

from msgspec import Struct

from cql.engine import EVERYTHING, Engine, Span
from cql.rows import NetworkRow, SensorRow
from cql.tables import SENSORS_BY_NETWORK, SUMMARIES_BY_SENSOR, TEMPERATURES_BY_NETWORK
from resolvers.settling import raw
from resolvers.stores import sensors as sensor_store
from resolvers.stores import summaries
from resolvers.stores.reader import Reader
from resolvers.timeline import clock
from resolvers.timeline.clock import DAY_MS, HOUR_MS
from resolvers.timeline.ranges import TimeRange

SENSORS_AT_ONCE = 200

# Told the days that are done, and how many there are.
Progress = Callable[[int, int], None]


class Difference(Struct, frozen=True):
    what: str
    sensor: str | None
    hour: int | None
    # What the raw rows gave, which tells a lasting difference from one of data still arriving.
    expected: object


class Comparison:
    def __init__(self, engine: Engine, network: NetworkRow) -> None:
        self._engine = engine
        self._network = network
        self._oldest: dict[str, int] = {}
        self._newest: dict[str, raw.TimedValue] = {}

    async def run(self, progress: Progress) -> AsyncIterator[Difference]:
        network = self._network
        pages = Reader(self._engine, SENSORS_BY_NETWORK).scan([((network.id,), EVERYTHING)])
        sensors = [sensor async for rows in pages for sensor in sensor_store.decode(network, rows)]
        alive = sum(sensor.alive for sensor in sensors)
        if alive != network.sensor_count:
            yield Difference("sensor count", None, None, alive)
        months = sorted(
            {month for sensor in sensors for month in sensor.months} | set(network.shards)
        )
        days = list(clock.days_in(months, None, None))
        for done, day in enumerate(days, 1):
            async for difference in self._day(day, sensors):
                yield difference
            progress(done, len(days))
        for sensor in sensors:
            if sensor.first_reading_at != (first := self._oldest.get(sensor.name)):
                yield Difference("first reading", sensor.name, None, first)
            latest = sensor.latest and (sensor.latest.timestamp, sensor.latest.celsius)
            if latest != (newest := self._newest.get(sensor.name)):
                yield Difference("latest reading", sensor.name, None, newest)

    async def _day(self, day: int, sensors: list[SensorRow]) -> AsyncIterator[Difference]:
        times = TimeRange(day * DAY_MS, (day + 1) * DAY_MS)
        shards = self._network.shards.get(clock.month_of(day), 1)
        by_shard: list[list[SensorRow]] = [[] for _ in range(shards)]
        for sensor in sensors:
            if clock.month_of(day) in sensor.months and day in sensor_store.days(sensor, times):
                by_shard[summaries.shard_of(sensor.name, shards)].append(sensor)
        for shard, members in enumerate(by_shard):
            reader = Reader(self._engine, TEMPERATURES_BY_NETWORK)
            rows = await reader.all((self._network.id, day, shard))
            hourly = {(sensor, hour): cell for hour, sensor, cell in rows}
            for at in range(0, len(members), SENSORS_AT_ONCE):
                async for difference in self._sensors(
                    day, members[at : at + SENSORS_AT_ONCE], hourly
                ):
                    yield difference
            for name, hour in hourly:
                yield Difference("hourly row", name, hour, None)

    async def _sensors(
        self, day: int, sensors: list[SensorRow], hourly: dict[tuple[str, int], bytes]
    ) -> AsyncIterator[Difference]:
        """Takes the rows that it compares out of `hourly`."""
        network_id, midnight = self._network.id, day * DAY_MS
        names = [sensor.name for sensor in sensors]
        years = [(network_id, name, clock.year_of(day)) for name in names]
        recomputed = await raw.summarize(self._engine, network_id, names, day, EVERYTHING)
        stored = await self._engine.read_each(
            SUMMARIES_BY_SENSOR, years, Span(within=(midnight,)), 1
        )
        for sensor, truth, rows in zip(sensors, recomputed, stored, strict=True):
            if truth.oldest and truth.newest:
                self._oldest.setdefault(sensor.name, truth.oldest[0])
                self._newest[sensor.name] = truth.newest
                if not sensor.alive:
                    yield Difference("readings of a deleted sensor", sensor.name, midnight, None)
            for column, hour in enumerate(range(midnight, midnight + DAY_MS, HOUR_MS), 1):
                expected = truth.cells.get(hour)
                if hourly.pop((sensor.name, hour), None) != expected:
                    yield Difference("hourly row", sensor.name, hour, expected)
                if (rows[0][column] if rows else None) != expected:
                    yield Difference("summary", sensor.name, hour, expected)
