"""Where a network's rows lie in `temperatures_by_network`."""

from collections.abc import Iterator

from cql.engine import Key
from cql.rows import NetworkRow
from resolvers.base import limits
from resolvers.stores.reader import Reader
from resolvers.timeline import clock
from resolvers.timeline.clock import HOUR_MS
from resolvers.timeline.ranges import TimeRange

Hour = tuple[int, str, bytes]
Hours = Reader[Hour]


def days(network: NetworkRow, times: TimeRange, newest_first: bool = False) -> Iterator[int]:
    """The days in the range on which the network may have hourly rows."""
    # The host's clock may have been set back since they were stored.
    now = max(clock.now_ms(), clock.stamp() // 1000)
    times = times.clipped(stop=now + limits.EVENT_AHEAD_MS + HOUR_MS)
    return clock.days_in(network.shards, times.start, times.stop, newest_first)


def partitions(network: NetworkRow, day: int) -> list[Key]:
    return [(network.id, day, shard) for shard in range(network.shards[clock.month_of(day)])]
