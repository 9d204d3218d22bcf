"""Live data and backfills wait in separate lines, so that a backfill slows only itself."""

from collections.abc import Collection
from enum import Enum

from resolvers.flattening import Event
from resolvers.timeline import clock
from resolvers.timeline.clock import DAY_MS

MOST_LIVE_DAYS = 31
# More sensor-days than this are live only if they are recent.
MOST_OLD_SENSOR_DAYS = 1_000
RECENT_DAYS = 2


class Lane(Enum):
    LIVE = "live"
    BACKFILL = "backfill"


def lane_of(sensor_days: Collection[tuple[str, int]]) -> Lane:
    """A pass costs by the sensor-day, whatever the number of events."""
    days = {day for _, day in sensor_days}
    is_large_and_old = (
        len(sensor_days) > MOST_OLD_SENSOR_DAYS
        and min(days) < clock.now_ms() // DAY_MS - RECENT_DAYS
    )
    return Lane.BACKFILL if len(days) > MOST_LIVE_DAYS or is_large_and_old else Lane.LIVE


def lane_of_events(events: list[Event]) -> Lane:
    if len(events) <= MOST_LIVE_DAYS:
        return Lane.LIVE
    return lane_of({(event.sensor, event.time // DAY_MS) for event in events})
