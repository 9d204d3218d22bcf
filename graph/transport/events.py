"""Results as server-sent events: graphql-sse, with a connection for each operation."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Self

from msgspec import json
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from graph.execution.operations import errors_of, first_of

EVENT_STREAM = "text/event-stream"
# Proxies close a connection that stays silent.
KEEP_ALIVE_SECONDS = 12

Results = Callable[[Callable[[bytes], Awaitable[None]]], Awaitable[None]]


class EventStream(Response):
    def __init__(self, results: Results) -> None:
        self._results = results
        self.status_code = 200
        self.media_type = EVENT_STREAM
        self.init_headers({"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})

    @classmethod
    def of_error(cls, error: Exception) -> Self:
        return cls(lambda send: send(json.encode({"errors": errors_of(error)})))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(text: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": text, "more_body": more})

        async def send_result(result: bytes) -> None:
            await write(b"event: next\ndata: " + result + b"\n\n")

        async def keep_alive() -> None:
            while True:
                await write(b":\n\n")
                await asyncio.sleep(KEEP_ALIVE_SECONDS)

        async def until_gone() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        try:
            await first_of(self._results(send_result), keep_alive(), until_gone())
        except Exception as error:
            await send_result(json.encode({"errors": errors_of(error)}))
        await write(b"event: complete\ndata:\n\n", more=False)
