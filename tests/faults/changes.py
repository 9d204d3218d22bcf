"""What a client sends. It depends on the seed alone, never on the answers."""

from itertools import count

from tests.faults.model import Deletion, NetworkChange, Reading, Rejected, Retry

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
# The readings cross the ends of a month and of a year.
START = 1_734_998_400_000  # 2024-12-24T00:00:00Z
STOP = START + 16 * DAY

BUSY_SENSORS = 4
STEPS = 1000, MINUTE, 7 * MINUTE
READINGS = {"fresh": 12, "late": 3, "repeated": 2, "corrected": 3}


def changes(random, client):
    """An endless series of changes, for sensors of this client's own.

    Sensors keep coming and falling silent, and most hours are written once: otherwise later
    traffic would have a wrong average or latest value recomputed before anyone had seen it.
    """
    serials = count()
    clocks = {}
    runs = []

    def measure(sensor, times):
        return [
            Reading(sensor, time, random.randrange(-300, 400) / 10 + 0.03125, next(serials))
            for time in times
            if time < STOP
        ]

    def spaced(start):
        step = random.choice(STEPS)
        return range(start, start + step * random.randint(1, 50), step)

    def next_run():
        [kind] = random.choices(list(READINGS), list(READINGS.values())) if runs else ["fresh"]
        if kind == "fresh":
            sensor = random.choice(list(clocks)[-BUSY_SENSORS:])
            times = spaced(clocks[sensor])
            clocks[sensor] = times.stop + random.randrange(HOUR)
            return measure(sensor, times)
        if kind == "late":
            sensor = random.choice(list(clocks))
            return measure(sensor, spaced(random.randrange(START, clocks[sensor])))
        earlier = recent_run()
        if kind == "repeated":
            return earlier
        return measure(earlier[0].sensor, [reading.time for reading in earlier[::2]])

    def recent_run():
        """Recent, so that it may still be in the journal of a server that has failed."""
        return random.choice(runs[-20:])

    while True:
        if len(clocks) < BUSY_SENSORS or random.random() < 0.05:
            clocks[f"client{client}-{len(clocks)}"] = START + random.randrange(4 * DAY, 9 * DAY)
        chance = random.random()
        if runs and chance < 0.01:
            yield Deletion(recent_run()[0].sensor)
        elif runs and chance < 0.07:
            sensor, start, *_ = random.choice(recent_run())
            yield Deletion(sensor, start, start + random.choice((1, 20 * MINUTE, 5 * HOUR, DAY)))
        elif chance < 0.08:
            yield Retry()
        else:
            batch = [run for _ in range(random.randint(1, 5)) if (run := next_run())]
            runs += batch
            readings = list({(r.sensor, r.time): r for run in batch for r in run}.values())
            yield Rejected(readings) if readings and chance < 0.16 else readings


def network_changes(random):
    """Networks that come and go, some twice under one name. One in three stays."""
    for number in count():
        for _ in range(random.choice((1, 2))):
            actions = ["create", *random.choice(([], ["fill", "trim"]))]
            if random.random() < 2 / 3:
                actions.append("delete")
            yield from (NetworkChange(f"brief-{number}", action) for action in actions)
