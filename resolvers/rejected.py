"""Listing rejected messages, and running them through a mended mapping."""

from collections.abc import Iterator

from msgspec import Struct

from cql.engine import Delete, Span, Write
from cql.rows import NetworkRow, RejectedMessage, Scope
from cql.tables import REJECTIONS_BY_NETWORK
from resolvers import ingest
from resolvers.base.paging import Cursors, Digest, Page, PageRequest
from resolvers.context import Context, reads
from resolvers.errors import BadInput, LimitExceeded
from resolvers.flattening import Flattened
from resolvers.service import Service
from resolvers.stores import rejected as rejected_store
from resolvers.stores.reader import Reader, successor
from resolvers.stores.rejected import KEY, Parts, StoredRejection
from resolvers.timeline import clock
from resolvers.timeline.clock import SECOND_MICROS

# No write of a rejected message is still on its way after this.
LANDED_MICROS = 60 * SECOND_MICROS


class RetryResult(Struct, frozen=True):
    passed: int
    remaining: int


@reads(REJECTIONS_BY_NETWORK)
async def page(table: Parts, network: NetworkRow, asked: PageRequest) -> Page[StoredRejection]:
    cursors = Cursors(tuple[Digest], "rejected", network.id)
    after = cursors.read(asked.after)
    found = rejected_store.scan(table, network, after[0] if after else None)
    messages = await asked.fill(found, lambda kept: cursors.write((kept.key,)), _size)
    table.keep(sum(map(_size, messages.nodes)))
    return messages


async def retry(context: Context, network_name: str) -> RetryResult:
    """Oldest first, and a page at a time, so that what is done stays done if time runs out."""
    network = await context.network(network_name, Scope.MANAGE)
    service = context.service
    table = Reader(service.engine, REJECTIONS_BY_NETWORK)
    passed = remaining = 0
    async for some in rejected_store.scan(table, network, None, oldest_first=True):
        outcomes = [(kept, await _run_again(context, network, kept.message)) for kept in some]
        ran = [(kept, found) for kept, found in outcomes if found]
        await _store(service, network, [found for _, found in ran])
        changed = [
            (kept, found) for kept, found in ran if found.rejected_messages != [kept.message]
        ]
        rest = [
            StoredRejection(_earlier(kept.key), each)
            for kept, found in changed
            for each in found.rejected_messages
        ]
        stamp = clock.stamp()
        await service.engine.write(
            list(rejected_store.puts(network, rest, stamp + 1)),
            list(_deletions(network, some, {kept.key for kept, _ in changed}, stamp)),
        )
        passed += len(changed) - len(rest)
        remaining += len(some) - len(changed) + len(rest)
    await service.settler.settle(network.id)
    return RetryResult(passed, remaining)


async def _run_again(
    context: Context, network: NetworkRow, kept: RejectedMessage
) -> Flattened | None:
    pointers = [problem.pointer for problem in kept.rejections]
    message = ingest.Message(kept.text, kept.sensor, kept.received_at, pointers)
    try:
        return await ingest.admit(context, network, message, network.mapping)
    except (BadInput, LimitExceeded):
        return None  # one message never costs its neighbours; it stays as it is


async def _store(service: Service, network: NetworkRow, messages: list[Flattened]) -> None:
    """As if they were one request, in which the later of two temperatures wins."""
    events = [event for found in messages for event in found.events]
    winners = {key: value for found in messages for key, value in found.temperatures.items()}
    for event in events:
        if event.celsius is not None:
            event.celsius = winners[event.sensor, event.time]
    locations = {name: place for found in messages for name, place in found.locations.items()}
    columns = {name: each for found in messages for name, each in found.properties.items()}
    await ingest.store(service, network, events, locations, columns)


def _earlier(key: bytes) -> bytes:
    """A key just before this one, which the scan has already passed."""
    stamp, place, tie = KEY.unpack(key)
    return KEY.pack(stamp, place, tie - 1)


def _deletions(
    network: NetworkRow, seen: list[StoredRejection], leaving: set[bytes], stamp: int
) -> Iterator[Write]:
    """Neighbours share a tombstone, since a read fails at 100,000 of them."""
    runs: list[list[bytes]] = []
    previous = None
    for kept in seen:
        if kept.key in leaving:
            if runs and runs[-1][1] == previous and _adjacent(runs[-1][1], kept.key, stamp):
                runs[-1][1] = kept.key
            else:
                runs.append([kept.key, kept.key])
        previous = kept.key
    for first, last in runs:
        key = (network.id, rejected_store.day_of(first))
        yield Delete(REJECTIONS_BY_NETWORK, key, Span(first, successor(last)), stamp)


def _adjacent(earlier: bytes, later: bytes, now: int) -> bool:
    """Whether no message can still arrive between two that were read one after the other."""
    (stamp, place, _), (later_stamp, later_place, _) = KEY.unpack(earlier), KEY.unpack(later)
    if rejected_store.day_of(earlier) != rejected_store.day_of(later):
        return False
    return later_stamp < now - LANDED_MICROS or (later_stamp, later_place) == (stamp, place + 1)


def _size(kept: StoredRejection) -> int:
    return len(kept.message.text)
