"""One network's applied notes, and when they get their pass."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from resolvers.base.tasks import persist
from resolvers.settling.dirty import DirtyHours
from resolvers.timeline.clock import SKEW_SECONDS

# A pass that begins this long after a write outranks every pass that missed the write.
RIPE_SECONDS = 1.0
GROUP_SECONDS = 0.25
# While notes keep coming, passes take about a tenth of the time, and each serves many notes.
REST_PER_PASS_SECOND = 9
LONGEST_REST_SECONDS = 8


@dataclass(eq=False)
class NoteGroup:
    """Notes that were applied at about the same time."""

    dirty: DirtyHours
    positions: list[int]
    opened: float = field(default_factory=time.monotonic)
    applied: float = field(default_factory=time.monotonic)
    sealed: bool = False
    seen: bool = False


class Backlog:
    def __init__(
        self, run_pass: Callable[[DirtyHours], Awaitable[None]], finish: Callable[[list[int]], None]
    ) -> None:
        self._run_pass = run_pass
        self._finish = finish
        self._groups: list[NoteGroup] = []
        self._early_pass = asyncio.Lock()

    @property
    def age(self) -> float:
        return time.monotonic() - self._groups[0].opened if self._groups else 0

    @property
    def size(self) -> int:
        return sum(group.dirty.size for group in self._groups)

    @property
    def registrations(self) -> int:
        return sum(group.dirty.registrations for group in self._groups)

    def add(self, dirty: DirtyHours, position: int) -> None:
        now = time.monotonic()
        last = self._groups[-1] if self._groups else None
        if last and not last.sealed and now < last.opened + GROUP_SECONDS:
            last.dirty.include(dirty)
            last.positions.append(position)
            last.applied = now
        else:
            self._groups.append(NoteGroup(dirty, [position]))

    async def drain(self) -> None:
        """Runs passes until no note is left."""
        rested = 0.0
        while self._groups:
            now = time.monotonic()
            quiet = self._groups[-1].applied + RIPE_SECONDS
            due = max(self._groups[0].applied + RIPE_SECONDS, min(quiet, rested))
            if now < due:
                await asyncio.sleep(due - now)
                continue
            ripe = self._applied_before(now - RIPE_SECONDS)
            dirty = DirtyHours.joined([group.dirty for group in ripe])
            await persist("Settling", partial(self._run_pass, dirty))
            del self._groups[: len(ripe)]
            self._finish([position for group in ripe for position in group.positions])
            took = time.monotonic() - now
            rested = now + took + min(REST_PER_PASS_SECOND * took, LONGEST_REST_SECONDS)

    async def settle(self) -> None:
        """An early pass over all that is applied so far. The notes still get their ordinary one."""
        awaited = self._applied_before(time.monotonic())
        await asyncio.sleep(SKEW_SECONDS + 0.005)
        async with self._early_pass:
            if any(not group.seen and group in self._groups for group in awaited):
                groups = self._applied_before(time.monotonic() - SKEW_SECONDS)
                unseen = [group for group in groups if not group.seen]
                dirty = DirtyHours.joined([group.dirty for group in unseen])
                try:
                    await self._run_pass(dirty)
                except BaseException:
                    # The pass may have removed the sign by which it knew to recount.
                    unseen[0].dirty.recount |= dirty.recount
                    raise
                for group in unseen:
                    group.seen = True

    def _applied_before(self, time: float) -> list[NoteGroup]:
        groups = [group for group in self._groups if group.applied <= time]
        for group in groups:
            group.sealed = True
        return groups
