"""Opening a database, whichever its engine."""

from cql.cassandra import schema as cassandra_schema
from cql.cassandra.engine import CassandraEngine
from cql.engine import Engine
from cql.options import Options, SqliteOptions
from cql.sqlite import schema as sqlite_schema
from cql.sqlite.engine import SqliteEngine


def migrate(options: Options) -> int:
    """Applies the pending migrations, and returns how many there were."""
    if isinstance(options, SqliteOptions):
        return sqlite_schema.migrate(options.path)
    return cassandra_schema.migrate(options)


async def connect(options: Options) -> Engine:
    if isinstance(options, SqliteOptions):
        return SqliteEngine(options.path)
    return await CassandraEngine.open(options)
