"""For commands that work on the database itself, and so need no server and no key."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from resolvers.access import ADMINISTRATOR
from resolvers.context import Context
from resolvers.service import migrate, open_service
from resolvers.settings import load_settings

T = TypeVar("T")


def as_administrator(work: Callable[[Context], Awaitable[T]]) -> T:
    settings = load_settings()
    migrate(settings)

    async def run() -> T:
        async with open_service(settings) as service:
            return await work(Context(service, ADMINISTRATOR))

    return asyncio.run(run())
