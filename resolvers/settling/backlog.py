"""One network's applied notes, and when they get their pass."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from resolvers.base.tasks import persist
from resolvers.settling.work import Work
from resolvers.timeline.clock import SKEW_SECONDS

# A pass that begins this long after a write outranks every pass that missed the write.
RIPE_SECONDS = 1.0
LOT_SECONDS = 0.25
# While notes keep coming, passes take about a tenth of the time, and each serves many notes.
REST_PER_PASS_SECOND = 9
LONGEST_REST_SECONDS = 8


@dataclass(eq=False)
class _Lot:
    """Notes that were applied at about the same time."""

    work: Work
    positions: list[int]
    opened: float = field(default_factory=time.monotonic)
    applied: float = field(default_factory=time.monotonic)
    sealed: bool = False
    seen: bool = False


class Backlog:
    def __init__(
        self, run_pass: Callable[[Work], Awaitable[None]], finish: Callable[[list[int]], None]
    ) -> None:
        self._run_pass = run_pass
        self._finish = finish
        self._lots: list[_Lot] = []
        self._early_pass = asyncio.Lock()

    @property
    def age(self) -> float:
        return time.monotonic() - self._lots[0].opened if self._lots else 0

    @property
    def size(self) -> int:
        return sum(lot.work.size for lot in self._lots)

    @property
    def registrations(self) -> int:
        return sum(lot.work.registrations for lot in self._lots)

    def add(self, work: Work, position: int) -> None:
        now = time.monotonic()
        last = self._lots[-1] if self._lots else None
        if last and not last.sealed and now < last.opened + LOT_SECONDS:
            last.work.include(work)
            last.positions.append(position)
            last.applied = now
        else:
            self._lots.append(_Lot(work, [position]))

    async def drain(self) -> None:
        """Runs passes until no note is left."""
        rested = 0.0
        while self._lots:
            now = time.monotonic()
            quiet = self._lots[-1].applied + RIPE_SECONDS
            due = max(self._lots[0].applied + RIPE_SECONDS, min(quiet, rested))
            if now < due:
                await asyncio.sleep(due - now)
                continue
            ripe = self._applied_before(now - RIPE_SECONDS)
            work = Work.joined([lot.work for lot in ripe])
            await persist("Settling", partial(self._run_pass, work))
            del self._lots[: len(ripe)]
            self._finish([position for lot in ripe for position in lot.positions])
            took = time.monotonic() - now
            rested = now + took + min(REST_PER_PASS_SECOND * took, LONGEST_REST_SECONDS)

    async def settle(self) -> None:
        """An early pass over all that is applied so far. The notes still get their ordinary one."""
        awaited = self._applied_before(time.monotonic())
        await asyncio.sleep(SKEW_SECONDS + 0.005)
        async with self._early_pass:
            if any(not lot.seen and lot in self._lots for lot in awaited):
                lots = self._applied_before(time.monotonic() - SKEW_SECONDS)
                unseen = [lot for lot in lots if not lot.seen]
                work = Work.joined([lot.work for lot in unseen])
                try:
                    await self._run_pass(work)
                except BaseException:
                    # The pass may have removed the sign by which it knew to recount.
                    unseen[0].work.recount |= work.recount
                    raise
                for lot in unseen:
                    lot.seen = True

    def _applied_before(self, time: float) -> list[_Lot]:
        lots = [lot for lot in self._lots if lot.applied <= time]
        for lot in lots:
            lot.sealed = True
        return lots
