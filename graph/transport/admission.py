"""How much a worker takes on at once. The rest is refused, and never queued without end."""

import asyncio
import time
from typing import Self

from resolvers.base import limits
from resolvers.base.limits import KIB
from resolvers.errors import Unavailable

# A decoded body takes some twenty times its size, so few of the largest fit at once.
LARGEST_BODIES_AT_ONCE = 1.5
FREE_BYTES = 64 * KIB
PATIENCE_SECONDS = 10
POLL_SECONDS = 0.02


class Admission:
    def __init__(self, max_body_bytes: int) -> None:
        self.requests = 0
        self.free_bytes = int(LARGEST_BODIES_AT_ONCE * max_body_bytes)

    def ticket(self) -> "Ticket":
        return Ticket(self)


class Ticket:
    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self._held = 0

    def __enter__(self) -> Self:
        if self._admission.requests >= limits.REQUESTS_AT_ONCE:
            raise _overloaded()
        self._admission.requests += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._admission.requests -= 1
        self._admission.free_bytes += self._held

    async def hold(self, size: int, patient: bool = True) -> None:
        """Waits for room for a body of this size in all. A small one never waits."""
        more = size - FREE_BYTES - self._held
        if more <= 0:
            return
        # Two that each hold a part would only wait for each other.
        deadline = time.monotonic() + (PATIENCE_SECONDS if patient and not self._held else 0)
        while self._admission.free_bytes < more:
            if time.monotonic() >= deadline:
                raise _overloaded()
            await asyncio.sleep(POLL_SECONDS)
        self._admission.free_bytes -= more
        self._held += more


def _overloaded() -> Unavailable:
    return Unavailable("The server is overloaded. Try again shortly.")
