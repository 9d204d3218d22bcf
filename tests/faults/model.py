"""What the store may hold, given what was sent and what was answered.

An attempt takes effect at some moment between being sent and being over, or, if it was not
answered, perhaps never. So the last word on a reading can be any attempt's, but for those that
were over before an answered one was sent. Most readings are left with one possible outcome.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

ABSENT = None


class Reading(NamedTuple):
    sensor: str
    time: int  # epoch milliseconds
    value: float
    serial: int  # tells a correction's event from the event that it corrects


class Deletion(NamedTuple):
    """Of a range of readings or, without one, of the whole sensor."""

    sensor: str
    start: float = -math.inf
    stop: float = math.inf

    @property
    def is_of_sensor(self):
        return self.start == -math.inf


@dataclass
class Attempt:
    """One request. It is over once it has an answer or an error, or its connection is closed."""

    sent: float
    over: float = math.inf
    answered: bool = False


class Model:
    def __init__(self):
        self.sensors = defaultdict(SensorHistory)

    def record(self, change, attempt):
        """`change` is a deletion or a list of readings."""
        if isinstance(change, Deletion):
            self.sensors[change.sensor].deletions.append((attempt, change))
        else:
            for reading in change:
                self.sensors[reading.sensor].writes[reading.time].append((attempt, reading))


class SensorHistory:
    def __init__(self):
        self.writes = defaultdict(list)
        self.deletions = []

    @property
    def was_ever_deleted(self):
        return any(deletion.is_of_sensor for _, deletion in self.deletions)

    def possible_existence(self):
        written = [(attempt, True) for writes in self.writes.values() for attempt, _ in writes]
        deleted = [(attempt, ABSENT) for attempt, d in self.deletions if d.is_of_sensor]
        return {bool(outcome) for outcome in _outcomes(written + deleted)}

    def possible_temperatures(self):
        """Time to the values that may be stored for it."""
        return {
            time: _outcomes([(a, r.value) for a, r in writes] + self._deletions_of(time))
            for time, writes in self.writes.items()
        }

    def possible_events(self):
        """Time and serial to the values that this event may be stored with."""
        effects = defaultdict(list)
        for time, writes in self.writes.items():
            for attempt, reading in writes:
                effects[time, reading.serial].append((attempt, reading.value))
        return {key: _outcomes(own + self._deletions_of(key[0])) for key, own in effects.items()}

    def answered_times(self):
        return {time for time, writes in self.writes.items() if any(a.answered for a, _ in writes)}

    def _deletions_of(self, time):
        return [(attempt, ABSENT) for attempt, d in self.deletions if d.start <= time < d.stop]


def _outcomes(effects):
    answered = [attempt.sent for attempt, _ in effects if attempt.answered]
    if not answered:
        return {ABSENT, *(outcome for _, outcome in effects)}
    last = max(answered)
    return {outcome for attempt, outcome in effects if attempt.over >= last}


def impossible(possible, rows):
    """Kind, key and detail of each way in which the (key, value) `rows` break with `possible`."""
    stored = {}
    for key, value in rows:
        if key in stored:
            yield "doubled", key, value
        stored[key] = value
    for key in sorted(possible.keys() | stored.keys()):
        value, allowed = stored.get(key, ABSENT), possible.get(key, {ABSENT})
        if value in allowed:
            continue
        if value is ABSENT:
            yield "lost", key, f"should be {allowed}"
        elif allowed == {ABSENT}:
            yield "deleted or never sent", key, value
        else:
            yield "wrong", key, f"{value}, should be {allowed}"
