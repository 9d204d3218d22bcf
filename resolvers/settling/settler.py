"""Seeing every note through: recorded, applied, settled, whatever fails on the way."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from cql.engine import Engine, StorageUnavailable
from resolvers.base import metrics
from resolvers.base.tasks import Tasks, attempt, persist, repeat
from resolvers.errors import Unavailable
from resolvers.settling import journal, notes
from resolvers.settling.applying import Applier
from resolvers.settling.backlog import Backlog
from resolvers.settling.dirty import DirtyHours
from resolvers.settling.journal import Heartbeat, Journal
from resolvers.settling.passes import run_pass
from resolvers.settling.registrations import RegistrationCache
from resolvers.stores.networks import NetworkStore
from resolvers.timeline import clock

log = logging.getLogger("isotherm")

HEARTBEAT_SECONDS = 1
ADOPTION_SECONDS = 2
POLL_SECONDS = 0.05
PASSES_AT_ONCE = 4
CLOSING_SECONDS = 15

# Ingest waits while settling is this far behind, and is refused if that lasts.
BEHIND_SECONDS = 15
BEHIND_SENSOR_DAYS = 200_000
BEHIND_REPLAYS = 16
PATIENCE_SECONDS = 20


class Settler:
    def __init__(
        self, engine: Engine, networks: NetworkStore, registered: RegistrationCache
    ) -> None:
        self._engine = engine
        self._networks = networks
        self._journal = Journal(engine)
        self._applier = Applier(engine, networks, registered)
        self._backlogs: dict[bytes, Backlog] = {}
        self._replays = 0
        self._passes = asyncio.Semaphore(PASSES_AT_ONCE)
        self._tasks = Tasks()

    def start(self) -> None:
        self._tasks.start(repeat("The heartbeat", HEARTBEAT_SECONDS, self._journal.beat))
        self._tasks.start(repeat("Adopting journals", ADOPTION_SECONDS, self._adopt_silent))

    async def close(self) -> None:
        """Settles what it can. What is left stays in the journal, for another worker."""
        deadline = time.monotonic() + CLOSING_SECONDS
        while not self._journal.is_done and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
        done = self._journal.is_done
        await self._tasks.cancel()
        if done:
            with suppress(StorageUnavailable):
                await self._journal.close()

    async def submit(self, note: notes.Note) -> None:
        """Returns when the note's rows are stored. It goes on if the caller is cancelled."""
        task = self._tasks.start(self._record_and_apply(note))
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(task)

    async def settle(self, network_id: bytes) -> None:
        """Returns when what is derived includes all that this worker has stored in the network."""
        if backlog := self._backlogs.get(network_id):
            await backlog.settle()

    async def wait_for_room(self, network_id: bytes) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._is_behind(network_id):
            if time.monotonic() > deadline or self._replays >= BEHIND_REPLAYS:
                raise Unavailable("The database is not keeping up. Send the request again shortly.")
            await asyncio.sleep(POLL_SECONDS)

    def registrations(self, network_id: bytes) -> int:
        """At least as many as the sensors that this worker has added since the last count."""
        backlog = self._backlogs.get(network_id)
        return backlog.registrations if backlog else 0

    async def released_server_is_running(self) -> bool:
        """Whether a journal shows a server of format version 1. An idle one keeps none."""
        heartbeats = await journal.heartbeats(self._engine)
        return any(last.format_version is None and not last.is_silent for last in heartbeats)

    def _is_behind(self, network_id: bytes) -> bool:
        backlog = self._backlogs.get(network_id)
        return (
            self._replays >= BEHIND_REPLAYS
            or (backlog is not None and backlog.age > BEHIND_SECONDS)
            or sum(each.size for each in self._backlogs.values()) > BEHIND_SENSOR_DAYS
        )

    async def _record_and_apply(self, note: notes.Note) -> None:
        position = await self._journal.record(notes.encode(note))
        try:
            await self._apply(note, DirtyHours.of(note), position, replay=False)
        except Exception:
            self._tasks.start(self._replay(note, position))
            raise

    async def _apply(
        self, note: notes.Note, dirty: DirtyHours, position: int, replay: bool
    ) -> None:
        await self._applier.apply(note, dirty, replay)
        if not isinstance(note, notes.Ingested | notes.SensorsPut):
            # A pass leaves a first or latest reading alone if it lies beyond its own changes. One
            # that still saw a deleted reading there is made good by a second pass, after this.
            await asyncio.sleep(clock.SKEW_SECONDS)
            await run_pass(self._engine, self._networks, dirty)
        self._enqueue(dirty, position)

    async def _replay(self, note: notes.Note, position: int) -> None:
        """Until it succeeds, so that a write that timed out and lands later changes nothing."""
        self._replays += 1
        metrics.REPLAYED.inc()
        await persist("Replaying a change", partial(self._apply_or_set_aside, note, position))
        self._replays -= 1

    async def _apply_or_set_aside(self, note: notes.Note, position: int) -> None:
        dirty = DirtyHours.of(note)
        try:
            await self._apply(note, dirty, position, replay=True)
        except (StorageUnavailable, Unavailable):
            raise
        except Exception:
            await self._journal.set_aside(position, notes.encode(note))
            metrics.SET_ASIDE.inc()
            log.exception("A change to the network %s was set aside", note.network_name)
            self._enqueue(dirty, position)

    def _enqueue(self, dirty: DirtyHours, position: int) -> None:
        if dirty.network_id not in self._backlogs:
            self._backlogs[dirty.network_id] = Backlog(self._run_pass, self._journal.finish)
            self._tasks.start(self._drain(dirty.network_id))
        self._backlogs[dirty.network_id].add(dirty, position)

    async def _drain(self, network_id: bytes) -> None:
        await self._backlogs[network_id].drain()
        del self._backlogs[network_id]
        if self._journal.is_done:
            await attempt("The heartbeat", self._journal.beat())  # others may be waiting to hear

    async def _run_pass(self, dirty: DirtyHours) -> None:
        async with self._passes:
            await run_pass(self._engine, self._networks, dirty)

    async def _adopt_silent(self) -> None:
        silent = [
            last
            for last in await journal.heartbeats(self._engine)
            if last.is_silent and last.journal != self._journal.id
        ]
        positions = [position for last in silent for position in await self._adopt(last)]
        while any(map(self._journal.is_unfinished, positions)):
            await asyncio.sleep(POLL_SECONDS)
        for last in silent:
            await journal.remove_adopted(self._engine, last)

    async def _adopt(self, last: Heartbeat) -> list[int]:
        positions = []
        async for encoded in journal.notes_of(self._engine, last):
            note = notes.decode(encoded)
            await self.wait_for_room(note.network_id)
            positions.append(self._journal.reserve())
            await self._replay(note, positions[-1])
        if positions:
            log.info("Adopted %d unsettled changes of a worker that went silent", len(positions))
        return positions


async def wait_for_all_servers(engine: Engine, seconds: float, silent_too: bool = True) -> bool:
    """Whether every worker, anywhere, settles in that time what it answered before this call."""
    answered = clock.stamp() + int(clock.SKEW_SECONDS * clock.SECOND_MICROS)
    deadline = time.monotonic() + seconds
    while any(
        last.done_before < answered and (silent_too or not last.is_silent)
        for last in await journal.heartbeats(engine)
    ):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(POLL_SECONDS)
    return True
