"""What notes have left for a pass to recompute."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from resolvers.settling.notes import Note

ALL_HOURS = 2**24 - 1


@dataclass
class DirtyHours:
    network_id: bytes
    network_name: str
    oldest_stamp: int
    # Day, then sensor, to a bit for each hour whose temperatures changed. No bits: only events.
    days: dict[int, dict[str, int]] = field(default_factory=dict)
    # Sensors whose first and latest readings may have moved inward.
    shrunk: set[str] = field(default_factory=set)
    # How many times a sensor that may be new was written.
    registrations: int = 0
    recount: bool = False
    # Of a deleted network, whose row no longer tells.
    shards: dict[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, note: Note) -> "DirtyHours":
        return cls(note.network_id, note.network_name, note.stamp)

    @classmethod
    def joined(cls, parts: list["DirtyHours"]) -> "DirtyHours":
        whole = cls(parts[0].network_id, parts[0].network_name, parts[0].oldest_stamp)
        for dirty in parts:
            whole.include(dirty)
        return whole

    @property
    def size(self) -> int:
        return sum(map(len, self.days.values()))

    def rebuild(self, sensor: str, days: Iterable[int]) -> None:
        self.shrunk.add(sensor)
        for day in days:
            self.days.setdefault(day, {})[sensor] = ALL_HOURS

    def include(self, other: "DirtyHours") -> None:
        for day, theirs in other.days.items():
            ours = self.days.setdefault(day, {})
            for sensor, hours in theirs.items():
                ours[sensor] = ours.get(sensor, 0) | hours
        self.oldest_stamp = min(self.oldest_stamp, other.oldest_stamp)
        self.shrunk |= other.shrunk
        self.registrations += other.registrations
        self.recount |= other.recount
        self.shards |= other.shards
