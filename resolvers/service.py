"""What a process holds for as long as it runs."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cql import database
from cql.engine import Engine, StartupError, StorageUnavailable
from resolvers.arrivals.polling import Feeds
from resolvers.base.tasks import Tasks, repeat
from resolvers.errors import RequestError, Unavailable
from resolvers.settings import SettingError, Settings
from resolvers.settling.capacity import Capacity
from resolvers.settling.committing import Committer
from resolvers.settling.registrations import RegistrationCache
from resolvers.settling.settler import Settler
from resolvers.stores.keys import KeyStore
from resolvers.stores.networks import NetworkStore
from resolvers.timeline.clock import SKEW_SECONDS

log = logging.getLogger("isotherm")

CLOCK_CHECK_SECONDS = 300
TIDY_SECONDS = 10
# What keeps a command from starting. The message of each is one line.
STARTUP_ERRORS = (SettingError, StartupError)


class Service:
    def __init__(self, settings: Settings, engine: Engine) -> None:
        self.settings = settings
        self.engine = engine
        self.keys = KeyStore(engine, settings.admin_key)
        self.networks = NetworkStore(engine)
        self.registered = RegistrationCache(engine)
        self.settler = Settler(engine, self.networks, self.registered)
        self.committer = Committer(self.settler)
        self.capacity = Capacity(engine, self.settler, self.registered)
        self.feeds = Feeds(engine, self.networks)

    @asynccontextmanager
    async def settling(self) -> AsyncIterator[None]:
        """Needed by whatever changes networks, sensors or readings."""
        tasks = Tasks()
        tasks.start(repeat("Comparing clocks", CLOCK_CHECK_SECONDS, self._compare_clocks))
        tasks.start(repeat("Tidying the database", TIDY_SECONDS, self.engine.tidy))
        self.settler.start()
        try:
            yield
        finally:
            await tasks.cancel()
            await self.settler.close()

    async def is_ready(self) -> bool:
        try:
            await self.keys.is_empty()
        except StorageUnavailable:
            return False
        return True

    async def _compare_clocks(self) -> None:
        lead = await self.engine.clock_lead()
        if abs(lead) > SKEW_SECONDS:
            log.warning(
                "This host's clock differs from Cassandra's by %d ms. Over %d ms, a correction may "
                "lose to an older reading. Keep the clocks in step with NTP.",
                lead * 1000,
                SKEW_SECONDS * 1000,
            )


def migrate(settings: Settings) -> int:
    return database.migrate(settings.database_options())


@asynccontextmanager
async def open_service(settings: Settings) -> AsyncIterator[Service]:
    engine = await database.connect(settings.database_options())
    try:
        yield Service(settings, engine)
    finally:
        await engine.close()


def for_client(error: BaseException) -> RequestError | None:
    """The error as a client may see it, unless it is one to be masked."""
    if isinstance(error, StorageUnavailable):
        return Unavailable(f"The database is unavailable: {error}. Try again.")
    return error if isinstance(error, RequestError) else None
