"""Q4: a sensor's temperatures."""

from collections.abc import AsyncIterator

from msgspec import structs

from cql.rows import Reading, SensorRow
from cql.tables import TEMPERATURES_BY_SENSOR
from resolvers.base.paging import Cursors, Page, PageRequest, Time
from resolvers.context import reads
from resolvers.stores import sensors as sensor_store
from resolvers.stores.reader import Reader
from resolvers.timeline.ranges import TimeRange

Temperatures = Reader[tuple[int, float]]


class SensorOfReading(SensorRow, frozen=True, gc=False):
    """A sensor that was reached from a reading, which its stored `latest` may not include yet."""

    @classmethod
    def of(cls, sensor: SensorRow | None) -> "SensorOfReading | None":
        return cls(*structs.astuple(sensor)) if sensor else None


def scan(
    table: Temperatures,
    sensor: SensorRow,
    times: TimeRange,
    newest_first: bool,
    want: int | None = None,
) -> AsyncIterator[list[tuple[int, float]]]:
    return table.scan(sensor_store.slices(sensor, times, newest_first), not newest_first, want)


@reads(TEMPERATURES_BY_SENSOR)
async def page(
    table: Temperatures, sensor: SensorRow, times: TimeRange, newest_first: bool, asked: PageRequest
) -> Page[Reading]:
    network, name = sensor.network, sensor.name
    cursors = Cursors(tuple[Time], "temperatures", network.id, name)
    if after := cursors.read(asked.after):
        times = times.beyond(after[0], newest_first)
    found = (
        [Reading(network, name, time, celsius) for time, celsius in rows]
        async for rows in scan(table, sensor, times, newest_first, asked.want)
    )
    return await asked.fill(found, lambda reading: cursors.write((reading.timestamp,)))


@reads(TEMPERATURES_BY_SENSOR)
async def newest(table: Temperatures, sensor: SensorRow) -> Reading | None:
    """`latest` without waiting for settling.

    The reading in hand cannot stand in for it: that may be late, or since corrected or deleted.
    """
    settled = sensor.latest
    times = TimeRange(settled.timestamp if settled else None)
    for key, span in sensor_store.slices(sensor, times, newest_first=True):
        if rows := await table.read(key, span, 1):
            return Reading(sensor.network, sensor.name, *rows[0])
    return settled
