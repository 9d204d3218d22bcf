"""Removing the data of a network that is gone."""

from collections.abc import Collection, Iterable, Iterator
from itertools import compress, islice

from cql import tables
from cql.engine import EVERYTHING, Delete, Engine, Span, Write
from cql.rows import Mapping, NetworkRow, SensorRow
from resolvers.arrivals.announcing import BUCKET_MICROS
from resolvers.settling import raw, set_aside
from resolvers.settling.deleting import raw_tombstones
from resolvers.settling.dirty import DirtyHours
from resolvers.stores import sensors as sensor_store
from resolvers.stores.reader import Reader, successor
from resolvers.timeline import clock
from resolvers.timeline.clock import DAY_MS, SECOND_MICROS
from resolvers.timeline.ranges import TimeRange

DELETIONS_AT_ONCE = 2_000


async def purge(engine: Engine, dirty: DirtyHours) -> None:
    """A sensor's row goes after its data, so a purge that is cut short can be continued.

    A row that lands after the purge has looked for it has a pass of its own, which purges again.
    """
    # Ahead of every write that is on its way.
    stamp = clock.stamp() + 60 * SECOND_MICROS
    network_id = dirty.network_id
    gone = NetworkRow(dirty.network_name, network_id, 0, "", None, Mapping(), 0, 0, 0, {})
    written = dirty.by_sensor().items()
    await _delete(
        engine, (w for name, days in written for w in _of_sensor(network_id, name, days, (), stamp))
    )
    table = tables.SENSORS_BY_NETWORK
    async for rows in Reader(engine, table).scan([((network_id,), EVERYTHING)]):
        sensors = sensor_store.decode(gone, rows)
        writes: list[Write] = []
        for sensor in sensors:
            days = await _days(engine, sensor)
            writes += _of_sensor(network_id, sensor.name, days, sensor.months, stamp)
            if len(writes) >= DELETIONS_AT_ONCE or sensor is sensors[-1]:
                await _delete(engine, iter(writes))
                writes = []
        purged = Span(stop=successor(sensors[-1].name))
        await engine.write([Delete(table, (network_id,), purged, stamp)])
    await _delete_hourly_rows(engine, dirty, stamp)
    await _delete(engine, _of_network(network_id, stamp))
    async for kept in set_aside.listed(engine):
        if kept.network_id == network_id:
            await set_aside.remove(engine, kept)


async def _days(engine: Engine, sensor: SensorRow) -> list[int]:
    days = list(sensor_store.days(sensor, TimeRange()))
    if len(days) <= raw.FEW_DAYS:
        return days
    return [day async for day, _ in raw.stored_days(engine, raw.EVENT_KEYS, sensor, days)]


async def _delete_hourly_rows(engine: Engine, dirty: DirtyHours, stamp: int) -> None:
    table = tables.TEMPERATURES_BY_NETWORK
    for month, shards in dirty.shards.items():
        for shard in range(shards):
            keys = [(dirty.network_id, day, shard) for day in clock.days_in([month], None, None)]
            found = await engine.read_each(table, keys, EVERYTHING, 1)
            stored = compress(keys, found)
            await engine.write([Delete(table, key, EVERYTHING, stamp) for key in stored])


async def _delete(engine: Engine, writes: Iterator[Write]) -> None:
    while some := list(islice(writes, DELETIONS_AT_ONCE)):
        await engine.write(some)


def _of_sensor(
    network_id: bytes, name: str, days: Collection[int], months: Iterable[int], stamp: int
) -> Iterator[Write]:
    for day in days:
        yield from raw_tombstones((network_id, name, day), EVERYTHING, stamp)
    for year in {*map(clock.year_of, days), *(month // 12 for month in months)}:
        yield Delete(tables.SUMMARIES_BY_SENSOR, (network_id, name, year), EVERYTHING, stamp)
    yield Delete(tables.DELETIONS_BY_SENSOR, (network_id, name), EVERYTHING, stamp)


def _of_network(network_id: bytes, stamp: int) -> Iterator[Write]:
    for table, width in (
        (tables.REJECTIONS_BY_NETWORK, DAY_MS * 1000),
        (tables.ARRIVALS_BY_NETWORK, BUCKET_MICROS),
    ):
        oldest = clock.stamp() - table.ttl_seconds * SECOND_MICROS
        for bucket in range(oldest // width, stamp // width + 1):
            yield Delete(table, (network_id, bucket), EVERYTHING, stamp)
    yield Delete(tables.PROPERTIES_BY_NETWORK, (network_id,), EVERYTHING, stamp)
    yield Delete(tables.SENSORS_BY_NETWORK, (network_id,), EVERYTHING, stamp)
