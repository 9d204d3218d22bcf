"""How to reach a database."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from ssl import SSLContext


class Consistency(StrEnum):
    ANY = "ANY"
    ONE = "ONE"
    TWO = "TWO"
    THREE = "THREE"
    QUORUM = "QUORUM"
    ALL = "ALL"
    LOCAL_ONE = "LOCAL_ONE"
    LOCAL_QUORUM = "LOCAL_QUORUM"
    EACH_QUORUM = "EACH_QUORUM"

    def replicas(self, replication: dict[str, int], local: str) -> int:
        """How many replicas certainly take part in a request at this level."""
        total = sum(replication.values())
        return {
            Consistency.ANY: 0,
            Consistency.ONE: 1,
            Consistency.TWO: 2,
            Consistency.THREE: 3,
            Consistency.QUORUM: total // 2 + 1,
            Consistency.ALL: total,
            Consistency.LOCAL_ONE: 1,
            Consistency.LOCAL_QUORUM: replication.get(local, 0) // 2 + 1,
            Consistency.EACH_QUORUM: sum(count // 2 + 1 for count in replication.values()),
        }[self]


def must_overlap(
    read: Consistency, write: Consistency, replication: dict[str, int], local: str
) -> bool:
    """Whether a read through any server meets a replica that took the write."""
    if write is Consistency.EACH_QUORUM and read in (Consistency.LOCAL_QUORUM, write):
        return True
    involved = read.replicas(replication, local) + write.replicas(replication, local)
    return involved > sum(replication.values())


@dataclass(frozen=True)
class SqliteOptions:
    path: Path


@dataclass(frozen=True)
class CassandraOptions:
    hosts: tuple[str, ...]
    port: int
    keyspace: str
    credentials: tuple[str, str] | None = field(repr=False)
    tls: SSLContext | None
    local_datacenter: str | None
    replication: dict[str, int] | None
    read_consistency: Consistency
    write_consistency: Consistency
    connect_seconds: float


Options = SqliteOptions | CassandraOptions
