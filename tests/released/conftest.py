import pytest

from cql.cassandra.connection import connect
from resolvers.settings import Settings
from tests.released import release


@pytest.fixture(scope="session")
def released_code(tmp_path_factory):
    return release.unpack(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def empty_database(released_code, database, request, tmp_path_factory):
    """The release refuses a database that today's code has migrated, so it gets its own."""
    if database.startswith("sqlite"):
        yield f"sqlite:///{tmp_path_factory.mktemp('released') / 'isotherm.db'}"
        return
    url = f"{database}_{request.path.stem}"
    yield url
    options = Settings(database=url).database_options()
    session = connect(options)
    with session.cluster:
        session.execute(f"DROP KEYSPACE IF EXISTS {options.keyspace}", timeout=120)
