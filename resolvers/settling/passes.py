"""A pass: recomputing from the raw rows whatever some notes touched.

It takes a stamp, reads, and overwrites at that stamp, so a later look beats an earlier one.
"""

import math
from collections import defaultdict

from msgspec import structs

from cql.engine import Engine
from cql.rows import NetworkRow
from resolvers.settling.dirty import DirtyHours
from resolvers.settling.purging import purge
from resolvers.settling.recomputing import Recomputation
from resolvers.stores import sensors as sensor_store
from resolvers.stores.networks import NetworkStore
from resolvers.stores.summaries import SENSORS_A_SHARD
from resolvers.timeline import clock

SENSORS_AT_ONCE = 1_000


async def run_pass(engine: Engine, networks: NetworkStore, dirty: DirtyHours) -> None:
    network = await networks.current(dirty.network_name, dirty.network_id)
    if network and (network := await _with_months(engine, networks, network, dirty)):
        dirty.shards |= network.shards
        await _recompute(engine, network, dirty)
        # It may have been deleted, and purged, while this pass was writing.
        network = await networks.current(dirty.network_name, dirty.network_id)
    if network is None:
        await purge(engine, dirty)
    elif dirty.recount:
        await _recount(engine, networks, network)


async def _recompute(engine: Engine, network: NetworkRow, dirty: DirtyHours) -> None:
    by_sensor: dict[str, dict[int, int]] = defaultdict(dict, {name: {} for name in dirty.shrunk})
    for day, sensors in dirty.days.items():
        for sensor, hours in sensors.items():
            by_sensor[sensor][day] = hours
    names = sorted(by_sensor)
    for at in range(0, len(names), SENSORS_AT_ONCE):
        some = {name: by_sensor.pop(name) for name in names[at : at + SENSORS_AT_ONCE]}
        await Recomputation(engine, network, dirty, some).run()


async def _with_months(
    engine: Engine, networks: NetworkStore, network: NetworkRow, dirty: DirtyHours
) -> NetworkRow | None:
    """Fixes the number of shards of each month that gets its first hourly row."""
    months = {clock.month_of(day) for day, sensors in dirty.days.items() if any(sensors.values())}
    if months <= network.shards.keys():
        return network
    sensors = max(await sensor_store.count_alive(engine, network.id), network.expected_sensors, 1)
    new = dict.fromkeys(months, math.ceil(sensors / SENSORS_A_SHARD))
    return await networks.change(network, lambda row: structs.replace(row, shards=new | row.shards))


async def _recount(engine: Engine, networks: NetworkStore, network: NetworkRow) -> None:
    stamp = clock.stamp()
    count = await sensor_store.count_alive(engine, network.id)

    def counted(row: NetworkRow) -> NetworkRow:
        if row.count_stamp >= stamp:
            return row
        return structs.replace(row, sensor_count=count, count_stamp=stamp)

    await networks.change(network, counted)
