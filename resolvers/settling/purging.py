"""Removing the data of a network that is gone."""

from collections.abc import Iterable, Iterator
from itertools import islice

from cql import tables
from cql.engine import EVERYTHING, Delete, Engine, Span, Write
from cql.rows import Mapping, NetworkRow
from resolvers.arrivals.announcing import BUCKET_MICROS
from resolvers.settling.applying import raw_deletions
from resolvers.settling.dirty import DirtyHours
from resolvers.stores import sensors as sensor_store
from resolvers.stores.reader import Reader, successor
from resolvers.timeline import clock
from resolvers.timeline.clock import DAY_MS, SECOND_MICROS
from resolvers.timeline.ranges import TimeRange

DELETIONS_AT_ONCE = 2_000


async def purge(engine: Engine, dirty: DirtyHours) -> None:
    """A sensor's row goes after its data, so a purge that is cut short can be continued."""
    # Ahead of every clock, and of every write that is on its way.
    stamp = clock.stamp() + 60 * SECOND_MICROS
    key = (dirty.network_id,)
    gone = NetworkRow(dirty.network_name, dirty.network_id, 0, "", None, Mapping(), 0, 0, 0, {})
    for day, names in dirty.days.items():
        await _delete(engine, (w for name in names for w in _of_sensor(gone, name, [day], stamp)))
    async for rows in Reader(engine, tables.SENSORS_BY_NETWORK).scan([(key, EVERYTHING)]):
        await _delete(
            engine,
            (
                write
                for sensor in sensor_store.decode(gone, rows)
                for write in _of_sensor(
                    gone, sensor.name, sensor_store.days(sensor, TimeRange()), stamp
                )
            ),
        )
        purged = Span(stop=successor(rows[-1][0]))
        await engine.write([Delete(tables.SENSORS_BY_NETWORK, key, purged, stamp)])
    await _delete(engine, _of_network(dirty, stamp))


async def _delete(engine: Engine, writes: Iterator[Write]) -> None:
    while some := list(islice(writes, DELETIONS_AT_ONCE)):
        await engine.write(some)


def _of_sensor(network: NetworkRow, name: str, days: Iterable[int], stamp: int) -> Iterator[Write]:
    years = set()
    for day in days:
        years.add(clock.year_of(day))
        yield from raw_deletions((network.id, name, day), EVERYTHING, stamp)
    for year in years:
        yield Delete(tables.SUMMARIES_BY_SENSOR, (network.id, name, year), EVERYTHING, stamp)


def _of_network(dirty: DirtyHours, stamp: int) -> Iterator[Write]:
    network_id = dirty.network_id
    for day in clock.days_in(dirty.shards, None, None):
        for shard in range(dirty.shards[clock.month_of(day)]):
            yield Delete(
                tables.TEMPERATURES_BY_NETWORK, (network_id, day, shard), EVERYTHING, stamp
            )
    for table, width in (
        (tables.REJECTIONS_BY_NETWORK, DAY_MS * 1000),
        (tables.ARRIVALS_BY_NETWORK, BUCKET_MICROS),
    ):
        oldest = clock.stamp() - table.ttl_seconds * SECOND_MICROS
        for bucket in range(oldest // width, stamp // width + 1):
            yield Delete(table, (network_id, bucket), EVERYTHING, stamp)
    yield Delete(tables.PROPERTIES_BY_NETWORK, (network_id,), EVERYTHING, stamp)
    yield Delete(tables.SENSORS_BY_NETWORK, (network_id,), EVERYTHING, stamp)
