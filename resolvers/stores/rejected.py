"""Rejected messages as `rejections_by_network` keeps them: whole, in parts."""

import secrets
import struct
from collections.abc import AsyncIterator, Iterator

from msgspec import Struct, msgpack

from cql.engine import Engine, Put, Span, Write
from cql.rows import NetworkRow, RejectedMessage
from cql.tables import REJECTIONS_BY_NETWORK
from resolvers.base.limits import KIB
from resolvers.stores.reader import Reader
from resolvers.timeline import clock
from resolvers.timeline.clock import DAY_MS, SECOND_MICROS

Parts = Reader[tuple[bytes, int, bytes]]

PART_BYTES = 64 * KIB
PARTS_A_PUT = 32
KEPT_MICROS = REJECTIONS_BY_NETWORK.ttl_seconds * SECOND_MICROS

# The request's stamp, the message's place in the request, and a tie-breaker.
KEY = struct.Struct(">QII")
_DAY_MICROS = DAY_MS * 1000


class StoredRejection(Struct, frozen=True):
    key: bytes
    message: RejectedMessage


def day_of(key: bytes) -> int:
    stamp: int = KEY.unpack(key)[0]
    return stamp // _DAY_MICROS


async def keep(engine: Engine, network: NetworkRow, messages: list[RejectedMessage]) -> None:
    stamp, tie = clock.stamp(), 2**31 + secrets.randbits(31)
    kept = [
        StoredRejection(KEY.pack(stamp, place, tie), message)
        for place, message in enumerate(messages)
    ]
    await engine.write(list(puts(network, kept, stamp)))


def puts(network: NetworkRow, kept: list[StoredRejection], stamp: int) -> Iterator[Write]:
    by_day: dict[int, list[tuple[bytes, int, bytes]]] = {}
    for each in kept:
        encoded = msgpack.encode(each.message)
        starts = range(0, len(encoded), PART_BYTES)
        # Each part begins with the number of parts.
        count = len(starts).to_bytes(4)
        by_day.setdefault(day_of(each.key), []).extend(
            (each.key, len(starts) - number, count + encoded[start : start + PART_BYTES])
            for number, start in enumerate(starts, 1)
        )
    for day, rows in by_day.items():
        for at in range(0, len(rows), PARTS_A_PUT):
            some = rows[at : at + PARTS_A_PUT]
            yield Put(REJECTIONS_BY_NETWORK, (network.id, day), ("part",), some, stamp)


async def scan(
    table: Parts, network: NetworkRow, before: bytes | None, oldest_first: bool = False
) -> AsyncIterator[list[StoredRejection]]:
    """A message that is still being written is passed over."""
    now = clock.stamp() + SECOND_MICROS
    span = Span(KEY.pack(now - KEPT_MICROS, 0, 0), before or KEY.pack(now, 0, 0))
    days = range(day_of(span.start), min(day_of(span.stop), now // _DAY_MICROS) + 1)
    slices = [((network.id, day), span) for day in (days if oldest_first else reversed(days))]
    current, parts = b"", dict[int, bytes]()
    async for rows in table.scan(slices, reverse=oldest_first):
        whole = []
        for key, parts_after, part in rows:
            if key != current:
                current, parts = key, {}
            parts[parts_after] = part[4:]
            if len(parts) == int.from_bytes(part[:4]):
                encoded = b"".join(parts[after] for after in sorted(parts, reverse=True))
                whole.append(StoredRejection(key, msgpack.decode(encoded, type=RejectedMessage)))
        if whole:
            yield whole
