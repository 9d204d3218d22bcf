"""What one operation has to work with."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from cql.rows import NetworkRow, Scope
from cql.tables import Row, Table
from resolvers.base.access import Caller
from resolvers.base.budget import Budget
from resolvers.errors import NotFound, RequestError
from resolvers.service import Service
from resolvers.stores.reader import Reader

P = ParamSpec("P")
T = TypeVar("T")


class Context:
    def __init__(
        self, service: Service, caller: Caller | RequestError, request_bytes: int = 0
    ) -> None:
        """In place of a caller: why there is none, which only fields that need one report."""
        self.service = service
        self.budget = Budget(service.settings.max_rows_read)
        self._caller = caller
        self.request_bytes = request_bytes

    @property
    def caller(self) -> Caller:
        if isinstance(self._caller, RequestError):
            raise self._caller
        return self._caller

    async def network(self, name: str, scope: Scope | None) -> NetworkRow:
        """The network that a mutation acts on. One that is closed to the caller is absent."""
        caller = self.caller
        caller.require(scope)
        network = await self.service.networks.recent(name)
        if network is None or not caller.sees(network):
            raise no_such_network(name)
        return network


def no_such_network(name: str) -> NotFound:
    return NotFound(
        f"There is no network named {name[:100]!r} for this key. "
        "Check the name, or make it with `createNetwork`."
    )


def reads(
    table: Table[Row],
) -> Callable[
    [Callable[Concatenate[Reader[Row], P], Awaitable[T]]],
    Callable[Concatenate[Context, P], Awaitable[T]],
]:
    """Hands a resolver its one table in place of the context, so that it can read no other."""

    def decorate(
        resolver: Callable[Concatenate[Reader[Row], P], Awaitable[T]],
    ) -> Callable[Concatenate[Context, P], Awaitable[T]]:
        @wraps(resolver)
        async def resolve(context: Context, /, *args: P.args, **kwargs: P.kwargs) -> T:
            context.caller.require(Scope.READ)
            async with context.budget.turns:
                context.budget.check()
                reader = Reader(context.service.engine, table, context.budget)
                return await resolver(reader, *args, **kwargs)

        return resolve

    return decorate
