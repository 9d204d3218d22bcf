"""What this worker knows to be stored already, so that ordinary ingest can skip it."""

from collections.abc import Iterable

from cachetools import LRUCache

from cql.engine import EVERYTHING, Engine
from cql.tables import PROPERTIES_BY_NETWORK
from resolvers.stores.reader import Reader

SENSOR_DAYS = 250_000
COLUMNS = 100_000
# What an entry costs beside its members, in members.
_OVERHEAD = 8


def _size(names: set[str]) -> int:
    return len(names) + _OVERHEAD


class RegistrationCache:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._sensors: LRUCache[tuple[bytes, int], set[str]] = LRUCache(SENSOR_DAYS, _size)
        self._columns: LRUCache[bytes, set[str]] = LRUCache(COLUMNS, _size)

    def unregistered(self, network_id: bytes, day: int, sensors: Iterable[str]) -> list[str]:
        known = self._sensors.get((network_id, day), ())
        return [sensor for sensor in sensors if sensor not in known]

    def registered(self, network_id: bytes, day: int, sensors: Iterable[str]) -> None:
        known = self._sensors.pop((network_id, day), set())
        known.update(sensors)
        if _size(known) <= SENSOR_DAYS:
            self._sensors[network_id, day] = known

    async def columns(self, network_id: bytes) -> set[str]:
        known = self._columns.get(network_id)
        if known is None:
            pages = Reader(self._engine, PROPERTIES_BY_NETWORK).scan([((network_id,), EVERYTHING)])
            known = {column async for rows in pages for column, _ in rows}
            self._keep_columns(network_id, known)
        return known

    def listed(self, network_id: bytes, columns: Iterable[str]) -> None:
        if network_id in self._columns:
            self._keep_columns(network_id, self._columns[network_id].union(columns))

    def _keep_columns(self, network_id: bytes, known: set[str]) -> None:
        if _size(known) <= COLUMNS:
            self._columns[network_id] = known
