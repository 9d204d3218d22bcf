"""Values on the wire. The driver's own binding and its datetimes are several times as slow."""

import struct
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any, ClassVar

from cassandra import cqltypes
from cassandra.protocol import BatchMessage, ProtocolHandler, ResultMessage
from cassandra.query import BatchType

from cql.tables import Kind

pack_bigint = struct.Struct(">q").pack
pack_int = struct.Struct(">i").pack
_pack_unsigned = struct.Struct(">I").pack
pack_short = struct.Struct(">H").pack

PACKERS: dict[Kind, Callable[[Any], bytes]] = {
    Kind.TEXT: str.encode,
    Kind.BLOB: bytes,
    Kind.UUID: bytes,
    Kind.INT: pack_int,
    Kind.BIGINT: pack_bigint,
    Kind.TIMESTAMP: pack_bigint,
    Kind.DOUBLE: struct.Struct(">d").pack,
    Kind.DATE: lambda day: _pack_unsigned(day + 2**31),
    Kind.INT_SET: lambda member: pack_collection([pack_int(member)]),
}


def frame(value: bytes) -> bytes:
    return pack_int(len(value)) + value


def _framing(pack: Callable[[Any], bytes]) -> Callable[[Any], bytes]:
    return lambda value: frame(pack(value))


# As a batch holds values: each after its length. The commonest kinds take a single call.
FRAMERS: dict[Kind, Callable[[Any], bytes]] = {
    **{kind: _framing(pack) for kind, pack in PACKERS.items()},
    Kind.BLOB: frame,
    Kind.UUID: frame,
    Kind.BIGINT: partial(struct.Struct(">iq").pack, 8),
    Kind.TIMESTAMP: partial(struct.Struct(">iq").pack, 8),
    Kind.DOUBLE: partial(struct.Struct(">id").pack, 8),
}
FRAMED_NULL = pack_int(-1)


def pack_collection(items: list[bytes]) -> bytes:
    """A list or a set, as `IN ?` takes it."""
    return pack_int(len(items)) + b"".join(map(frame, items))


def pack_runs(query_id: bytes, runs: list[bytes]) -> bytes:
    """For a batch: a prepared statement, once for each run of framed values."""
    statement = b"\1" + pack_short(len(query_id)) + query_id
    return statement + statement.join(runs)


def routing_key(key: list[bytes]) -> bytes:
    if len(key) == 1:
        return key[0]
    return b"".join([pack_short(len(part)) + part + b"\0" for part in key])


_PLAINER_TYPES = {
    "timestamp": cqltypes.LongType,
    "uuid": cqltypes.BytesType,
    "set": cqltypes.ListType.apply_parameters([cqltypes.Int32Type]),
}
_DriverResult: Any = ProtocolHandler.message_types_by_opcode[ResultMessage.opcode]


class _PlainResult(_DriverResult):  # type: ignore[misc]
    column_metadata: list[tuple[Any, ...]] | None

    def recv_results_metadata(self, body: Any, user_types: Any) -> None:
        super().recv_results_metadata(body, user_types)
        # A write has none, when the driver prepares it again on another node.
        self.column_metadata = self.column_metadata and [
            (*names, _PLAINER_TYPES.get(kind.typename, kind))
            for *names, kind in self.column_metadata
        ]


class _PackedBatch(BatchMessage):  # type: ignore[misc]
    def send_body(self, body: BytesIO, protocol_version: int) -> None:
        count, statements = self.queries
        body.write(struct.pack(">BH", BatchType.UNLOGGED.value, count))
        body.writelines(statements)
        body.write(struct.pack(">HB", self.consistency_level, 0))  # no flags


class PlainValues(ProtocolHandler):  # type: ignore[misc]
    """Reads timestamps as integers, UUIDs as bytes and sets as lists; writes packed batches."""

    message_types_by_opcode: ClassVar = ProtocolHandler.message_types_by_opcode | {
        ResultMessage.opcode: _PlainResult
    }

    @classmethod
    def encode_message(cls, message: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(message, BatchMessage):
            message = _PackedBatch(message.batch_type, message.queries, message.consistency_level)
        return super().encode_message(message, *arguments, **options)
