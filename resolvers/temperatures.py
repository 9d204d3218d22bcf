"""Q4: a sensor's temperatures."""

from collections.abc import AsyncIterator

from cql.rows import Reading, SensorRow
from cql.tables import TEMPERATURES_BY_SENSOR
from resolvers.base.paging import Cursors, Page, PageRequest, Time
from resolvers.context import reads
from resolvers.stores import sensors as sensor_store
from resolvers.stores.reader import Reader
from resolvers.timeline.ranges import TimeRange

Temperatures = Reader[tuple[int, float]]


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
