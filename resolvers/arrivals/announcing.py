"""Writing the entries of `arrivals_by_network`."""

import secrets
from collections.abc import Sequence

from cachetools import LRUCache
from msgspec import Raw, Struct, msgpack

from cql.engine import Engine, Put, Write
from cql.tables import ARRIVALS_BY_NETWORK
from resolvers.timeline import clock
from resolvers.timeline.clock import SECOND_MICROS

BUCKET_MICROS = 300 * SECOND_MICROS
# Readers take it that every entry this old is stored, so one that took longer is written again.
TRAIL_MICROS = 4 * SECOND_MICROS
SLOW_MICROS = TRAIL_MICROS - SECOND_MICROS // 2

# A sensor, with the time and value of each reading.
Arrival = tuple[str, list[tuple[int, float]]]


class Entry(Struct, array_like=True, gc=False):
    # The stamp of the writer's entry before this one, by which a reader notices a gap.
    previous: int
    count: int
    arrivals: Raw


class Announcer:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._writer = secrets.randbits(31)
        self._previous: LRUCache[bytes, int] = LRUCache(10_000)

    async def write(
        self, network_id: bytes, arrivals: list[Arrival], *stages: Sequence[Write]
    ) -> None:
        """Writes the stages, and then announces the readings."""
        count = sum(len(readings) for _, readings in arrivals)
        if not count:
            await self._engine.write(*stages)
            return
        encoded = Raw(msgpack.encode(arrivals))
        while True:
            stamp = clock.stamp()
            entry = Entry(self._previous.get(network_id, 0), count, encoded)
            self._previous[network_id] = stamp
            row = (stamp, self._writer, msgpack.encode(entry))
            key = (network_id, stamp // BUCKET_MICROS)
            await self._engine.write(
                *stages, [Put(ARRIVALS_BY_NETWORK, key, ("entry",), [row], stamp)]
            )
            if clock.stamp() < stamp + SLOW_MICROS:
                return
            stages = ()
