"""How many more sensors and listed columns a network has room for."""

from collections.abc import Collection

from cql.rows import NetworkRow, Property
from resolvers.base import limits
from resolvers.service import Service
from resolvers.stores import sensors as sensor_store


def surely_fits(service: Service, network: NetworkRow, sensors: int) -> bool:
    uncounted = service.settler.registrations(network.id)
    return network.sensor_count + uncounted + sensors <= limits.SENSORS_PER_NETWORK


async def without_room(service: Service, network: NetworkRow, names: list[str]) -> set[str]:
    """Those of the sensors that would be new, and too many."""
    if surely_fits(service, network, len(names)):
        return set()
    present = {s.name for s in await sensor_store.load(service.engine, network, names) if s.alive}
    new = [name for name in names if name not in present]
    if surely_fits(service, network, len(new)) or not new:
        return set()
    count = network.sensor_count
    if count < limits.SENSORS_PER_NETWORK:
        count = await sensor_store.count_alive(service.engine, network.id)
    return set(new[max(0, limits.SENSORS_PER_NETWORK - count) :])


async def columns_to_list(
    service: Service, network: NetworkRow, properties: Collection[Property]
) -> tuple[list[Property], list[Property]]:
    """Of the columns that are not listed yet, those that fit and those that do not."""
    listed = await service.memory.columns(network.id)
    new = [each for each in properties if each.column not in listed]
    room = max(0, limits.PROPERTIES_PER_NETWORK - len(listed))
    return new[:room], new[room:]
