"""The driver's connections, on the worker's own event loop.

The driver's reactors have a thread, which must win the GIL back for every 4 KiB that it moves, and
they refuse a request while the socket's buffer is full.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, cast

from cassandra.connection import Connection, ConnectionShutdown


def call_on(loop: asyncio.AbstractEventLoop, call: Callable[..., object], *values: object) -> None:
    """At once on the loop's own thread, and soon from another."""
    if asyncio._get_running_loop() is loop:
        call(*values)
    else:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(call, *values)


class _Timer:
    """Unlike the loop's own, it can be cancelled from any thread."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback: Callable[[], None] | None = callback

    def cancel(self) -> None:
        self._callback = None

    def fire(self) -> None:
        if callback := self._callback:
            callback()


class LoopConnection(Connection, asyncio.Protocol):  # type: ignore[misc]
    """The driver opens it from one of its threads, and uses it from any."""

    loop: ClassVar[asyncio.AbstractEventLoop]
    is_closed: bool

    @classmethod
    def on(cls, loop: asyncio.AbstractEventLoop) -> type["LoopConnection"]:
        return type(cls.__name__, (cls,), {"loop": loop})

    @classmethod
    def create_timer(cls, timeout: float, callback: Callable[[], None]) -> _Timer:
        timer = _Timer(callback)
        call_on(cls.loop, cls.loop.call_later, timeout, timer.fire)
        return timer

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        opening = self.loop.create_connection(
            lambda: self, *self.endpoint.resolve(), ssl=self.ssl_context
        )
        asyncio.run_coroutine_threadsafe(
            asyncio.wait_for(opening, self.connect_timeout), self.loop
        ).result()
        self._send_options_message()

    def push(self, data: bytes) -> None:
        call_on(self.loop, self._write, data)

    def close(self) -> None:
        with self.lock:
            was_closed, self.is_closed = self.is_closed, True
        if was_closed:
            return
        call_on(self.loop, self._transport.abort)
        if not self.is_defunct:
            self.error_all_requests(ConnectionShutdown(f"{self.endpoint} was closed"))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._iobuf.write(data)
        self.process_io_buffer()

    def connection_lost(self, exc: Exception | None) -> None:
        self.defunct(exc or ConnectionShutdown(f"{self.endpoint} closed the connection"))

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)
