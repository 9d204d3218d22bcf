"""What is sent and asked, and what the answers must be.

An event is (sensor number, epoch seconds, temperature). An answer's row is (sensor name, epoch
seconds, values…).
"""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from statistics import fmean
from typing import NamedTuple
from zoneinfo import ZoneInfo

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
T0 = 1_741_514_400  # 2025-03-09T10:00:00Z
ZONE = ZoneInfo("Europe/Warsaw")
NEW_YEAR = int(datetime(2025, 1, 1, tzinfo=ZONE).timestamp())


def event(sensor, time):
    return sensor, time, (1500 + (sensor * 7919 + time * time) % 1499) / 100


def readings(sensors, start, stop, step):
    return [event(sensor, time) for sensor in range(sensors) for time in range(start, stop, step)]


class Ingest(NamedTuple):
    connections: int
    requests_to_reach_all_sensors: int
    request: Callable[[int], list]


INGESTS = {
    "deep": Ingest(4, 1, lambda i: readings(10, T0 + 100 * i, T0 + 100 * (i + 1), 1)),
    "wide": Ingest(4, 1, lambda i: [event(s, T0 + MINUTE * i) for s in range(1000)]),
    "fleet": Ingest(
        4, 50, lambda i: [event(i % 50 * 1000 + s, T0 + MINUTE * (i // 50)) for s in range(1000)]
    ),
    "single": Ingest(32, 1000, lambda i: [event(i % 1000, T0 + MINUTE * (i // 1000))]),
}


class Store(NamedTuple):
    sensors: int
    start: int
    stop: int


class Read(NamedTuple):
    store: Store
    start: int
    stop: int
    rows: Callable[[list], list]

    def expected(self, events):
        return sorted(self.rows([e for e in events if self.start <= e[1] < self.stop]))


def latest(events):
    return list({sensor: (f"s{sensor}", time, v) for sensor, time, v in sorted(events)}.values())


def raw(events):
    return [("s0", time, value) for sensor, time, value in events if sensor == 0]


def local_midnight(time):
    return int(datetime.fromtimestamp(time, ZONE).replace(hour=0, minute=0, fold=0).timestamp())


def by_local_day(events):
    return _grouped([e for e in events if e[0] == 0], local_midnight, fmean, min, max)


def by_hour(events):
    return _grouped(events, lambda time: time - time % HOUR, fmean)


def _grouped(events, interval, *functions):
    groups = defaultdict(list)
    for sensor, time, value in events:
        groups[f"s{sensor}", interval(time)].append(value)
    return [(*key, *(f(values) for f in functions)) for key, values in groups.items()]


FLEET = Store(1000, T0, T0 + 100 * MINUTE)
ONE_YEAR = Store(1, NEW_YEAR, NEW_YEAR + 365 * DAY)
ONE_WEEK = Store(100, T0, T0 + WEEK)

READS = {
    "latest": Read(FLEET, FLEET.start, FLEET.stop, latest),
    "raw": Read(ONE_YEAR, T0, T0 + 10_000 * MINUTE, raw),
    # The same readings as columns. A peer has only one way to give them.
    "trace": Read(ONE_YEAR, T0, T0 + 10_000 * MINUTE, raw),
    "year": Read(ONE_YEAR, ONE_YEAR.start, ONE_YEAR.stop, by_local_day),
    "heatmap": Read(ONE_WEEK, ONE_WEEK.start, ONE_WEEK.stop, by_hour),
}
