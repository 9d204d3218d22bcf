"""An operation's context as the schema has it, with look-ups by name sent in batches."""

from functools import cached_property

import strawberry
from strawberry.dataloader import DataLoader

from cql.rows import NetworkRow, SensorRow
from resolvers import networks, sensors
from resolvers.context import Context


class OperationContext(Context):
    @cached_property
    def network_named(self) -> DataLoader[str, NetworkRow | None]:
        async def load(names: list[str]) -> list[NetworkRow | None]:
            return list(map((await networks.by_name(self, self.caller, names)).get, names))

        return DataLoader(load)

    @cached_property
    def _sensor_loaders(self) -> dict[bytes, DataLoader[str, SensorRow | None]]:
        return {}

    async def sensor_named(self, network: NetworkRow | None, name: str) -> SensorRow | None:
        if network is None:
            return None

        async def load(names: list[str]) -> list[SensorRow | None]:
            return list(map((await sensors.by_name(self, network, names)).get, names))

        if network.id not in self._sensor_loaders:
            self._sensor_loaders[network.id] = DataLoader(load)
        return await self._sensor_loaders[network.id].load(name)

    def forget(self) -> None:
        """Before each mutation or batch, since what was looked up earlier may have changed."""
        vars(self).pop("network_named", None)
        vars(self).pop("_sensor_loaders", None)


Info = strawberry.Info[OperationContext, None]
