"""Q3, and the mutations on sensors and their readings."""

from collections.abc import Sequence
from typing import Any

from msgspec import json

from cql.engine import Span
from cql.rows import Characteristic, NetworkRow, Scope, SensorRow
from cql.tables import SENSORS_BY_NETWORK
from resolvers.base import limits
from resolvers.base.checks import check_text
from resolvers.base.paging import Cursors, Name, Page, PageRequest
from resolvers.context import Context, reads
from resolvers.errors import BadInput, LimitExceeded, NotFound
from resolvers.settling.notes import ReadingsDeleted, SensorDeleted, SensorsPut, in_notes
from resolvers.stores import sensors as sensor_store
from resolvers.stores.reader import Reader, successor
from resolvers.timeline.ranges import TimeRange

Sensors = Reader[tuple[Any, ...]]

_LAST_CHARACTER = chr(0x10FFFF)
_BOUNDS = {"latitude": 90, "longitude": 180}


@reads(SENSORS_BY_NETWORK)
async def page(
    table: Sensors,
    network: NetworkRow,
    prefix: str | None,
    characteristic: Characteristic | None,
    asked: PageRequest,
) -> Page[SensorRow]:
    check_text("`namePrefix`", prefix or "", limits.SENSOR_NAME_LENGTH, may_be_empty=True)
    cursors = Cursors(tuple[Name], "sensors", network.id)
    after = cursors.read(asked.after)
    start = max(prefix or "", successor(after[0]) if after else "")
    span = Span(start or None, prefix + _LAST_CHARACTER if prefix else None)
    found = (
        [
            sensor
            for sensor in sensor_store.decode(network, rows)
            if sensor.alive and (characteristic is None or characteristic in sensor.characteristics)
        ]
        async for rows in table.scan([((network.id,), span)], want=asked.want)
    )
    return await asked.fill(found, lambda sensor: cursors.write((sensor.name,)))


@reads(SENSORS_BY_NETWORK)
async def by_name(
    table: Sensors, network: NetworkRow, names: Sequence[str]
) -> dict[str, SensorRow]:
    possible = {name for name in names if 0 < len(name) <= limits.SENSOR_NAME_LENGTH}
    sensors = sensor_store.decode(network, await table.named((network.id,), list(possible)))
    return {sensor.name: sensor for sensor in sensors if sensor.alive}


async def put(
    context: Context, network_name: str, sensors: list[tuple[str, dict[str, Any]]]
) -> list[SensorRow]:
    """Each sensor is its name, with the fields that were given."""
    network = await context.network(network_name, Scope.MANAGE)
    if len(sensors) > limits.PAGE_SIZE:
        raise LimitExceeded(f"The limit for one `putSensors` is {limits.PAGE_SIZE:,} sensors.")
    cells: dict[str, dict[str, Any]] = {}
    for name, fields in sensors:
        check_text("A sensor's name", name, limits.SENSOR_NAME_LENGTH)
        cells.setdefault(name, {}).update(_cells(name, fields))
    if await context.service.capacity.without_room(network, list(cells)):
        raise LimitExceeded(
            f"The network would go over the limit of {limits.SENSORS_PER_NETWORK:,} sensors. "
            "Delete some, or use another network."
        )
    settler = context.service.settler
    for some in in_notes(cells.items(), lambda sensor: len(json.encode(sensor))):
        await settler.submit(SensorsPut.of(network, cells=dict(some)))
    await settler.settle(network.id, sensors=set())
    stored = {s.name: s for s in await sensor_store.load(context.service.engine, network, cells)}
    return [stored[name] for name, _ in sensors if name in stored]


async def delete(context: Context, network_name: str, name: str) -> SensorRow:
    sensor = await _existing(context, await context.network(network_name, Scope.MANAGE), name)
    await context.service.settler.submit(SensorDeleted.of(sensor.network, sensor=name))
    return sensor


async def delete_readings(
    context: Context, network_name: str, name: str, times: TimeRange
) -> SensorRow:
    network = await context.network(network_name, Scope.MANAGE)
    await _existing(context, network, name)
    note = ReadingsDeleted.of(network, sensor=name, start=times.start, stop=times.stop)
    await context.service.settler.submit(note)
    return await _existing(context, network, name)


async def _existing(context: Context, network: NetworkRow, name: str) -> SensorRow:
    if sensor := (await by_name(context, network, [name])).get(name):
        return sensor
    raise NotFound(f"The network {network.name!r} has no sensor named {name[:100]!r}.")


def _cells(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    for field, bound in _BOUNDS.items():
        if not abs(fields.get(field) or 0) <= bound:
            raise BadInput(f"The {field} of {name!r} must be between -{bound} and {bound}.")
    characteristics: list[Characteristic] | None = fields.get("characteristics")
    if characteristics is None:
        return fields
    if len({each.name for each in characteristics}) < len(characteristics):
        raise BadInput(f"{name!r} has two characteristics of one name. Give each name once.")
    for each in characteristics:
        check_text(f"The name of a characteristic of {name!r}", each.name)
    encoded = json.encode(characteristics)
    if len(encoded) > limits.CHARACTERISTICS_BYTES:
        raise LimitExceeded(
            f"The characteristics of {name!r} are over the limit of "
            f"{limits.CHARACTERISTICS_BYTES // limits.KIB} KiB."
        )
    return fields | {"characteristics": encoded.decode()}
