"""The messages that have come from the broker, and wait to be stored."""

import threading
from collections import deque
from typing import NamedTuple

MIB = 2**20
MESSAGE_BYTES = 4 * MIB
BATCH_MESSAGES = 1_000
BATCH_BYTES = MIB
# The broker limits what is unacknowledged, but QoS 0 is never acknowledged.
HELD_BYTES = 64 * MIB
_OVERHEAD_BYTES = 300


class Delivery(NamedTuple):
    topic: str
    # Cut to one byte past MESSAGE_BYTES.
    payload: bytes
    retained: bool
    received_ms: int
    # The broker says that it may have sent it before.
    repeated: bool
    qos: int
    packet_id: int
    # Which of our connections it came by. Its packet ID means nothing on another.
    connection: int
    # Under MQTT 5, the identifiers of the subscriptions that brought it.
    subscriptions: tuple[int, ...]

    @property
    def size(self) -> int:
        return len(self.topic) + len(self.payload) + _OVERHEAD_BYTES


class Inbox:
    """One thread puts and another takes."""

    def __init__(self) -> None:
        self._waiting: deque[Delivery] = deque()
        self._bytes = 0
        self._closed = False
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, delivery: Delivery) -> None:
        """Blocks while the inbox is full, which leaves further messages with the broker."""
        with self._changed:
            self._changed.wait_for(lambda: self._bytes < HELD_BYTES or self._closed)
            if not self._closed:
                self._waiting.append(delivery)
                self._bytes += delivery.size
                self._changed.notify_all()

    def take(self, seconds: float) -> list[Delivery]:
        """The next batch, which is empty if nothing comes in time."""
        batch: list[Delivery] = []
        size = 0
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, seconds)
            while self._waiting and len(batch) < BATCH_MESSAGES and size < BATCH_BYTES:
                batch.append(self._waiting.popleft())
                size += batch[-1].size
            self._bytes -= size
            self._changed.notify_all()
        return batch

    def close(self) -> None:
        """What is waiting can still be taken."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
